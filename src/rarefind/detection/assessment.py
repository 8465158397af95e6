"""Everything that a model says about some rows, as a table."""

import numpy as np
import polars as pl
from scipy.special import expit

from rarefind.detection.forest import feature_credit
from rarefind.detection.model import Model, class_probabilities, over_rows
from rarefind.detection.novelty import novelty_of
from rarefind.detection.reasons import MOST_COLUMNS, rank_columns, reasons
from rarefind.detection.stack import best_on_each_side, weigh_rows
from rarefind.frames.convert import array_names, plain_name, series_of

REASON_TREES = 32
_FIELDS = [("code", int), ("probability", float), ("logit", float), ("novelty", float), ("why", int, MOST_COLUMNS)]
OWN_COLUMNS = ("row", "class", "probability", "alert", "alert_score", "unknown", "novelty", "reason")


def assess(model: Model, frame: pl.DataFrame, cut: float) -> pl.DataFrame:
    """The id column if the table has it, and then `OWN_COLUMNS` but for the first."""
    names = [column.name for column in model.encoder.columns_]
    if frame.columns == array_names(len(names)) and not set(names) & set(frame.columns):
        frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
    found = over_rows(model, frame, _assess_block, cut)
    ids = [column for column in frame if plain_name(column.name) == plain_name(model.encoder.id_column_ or "\0")]
    return pl.DataFrame(
        [
            *(c.alias(f"{c.name} (table)") if plain_name(c.name) in OWN_COLUMNS else c for c in ids[:1]),
            series_of("class", model.classes).gather(found["code"]),
            pl.Series("probability", found["probability"]),
            pl.Series("alert", found["logit"] > cut),
            pl.Series("alert_score", expit(found["logit"])),
            pl.Series("unknown", found["novelty"] > 1),
            pl.Series("novelty", found["novelty"]),
            reasons(model.encoder, model.usual, frame, found["why"]).alias("reason"),
        ]
    )


def _assess_block(model: Model, view: np.ndarray, cut: float) -> np.ndarray:
    logits, shares = weigh_rows(model.stack, view)
    is_alert, is_interest, found = logits > cut, model.stack.is_interest, np.empty(len(view), _FIELDS)
    normal, of_interest = best_on_each_side(shares, is_interest).T
    found["code"], found["logit"], found["why"] = np.where(is_alert, of_interest, normal), logits, -1
    found["probability"] = class_probabilities(logits, shares, is_interest)[np.arange(len(view)), found["code"]]
    found["novelty"], apart = novelty_of(model.landmarks, view, shares)
    if (only_unknown := (found["novelty"] > 1) & ~is_alert).any():
        found["why"][only_unknown] = rank_columns(model.encoder, apart[only_unknown] ** 2)
    if is_alert.any():
        credit = feature_credit(model.stack.forest, view[is_alert], of_interest[is_alert], REASON_TREES)
        # A cell that is as usual explains nothing to a reader, even if the trees looked at it.
        unusual = np.minimum(np.abs(view[is_alert] - model.usual_row), 2)
        found["why"][is_alert] = rank_columns(model.encoder, (credit + 1e-3) * (unusual + 1e-3))
    return found
