"""Everything that a model says about some rows, as a table."""

from collections.abc import Container, Iterable
from functools import partial

import numpy as np
import polars as pl

from rarefind.compute.logistic import expit
from rarefind.detection.key_words import NO_CLASS, KeyWords
from rarefind.detection.model import Model
from rarefind.detection.reasons import MOST_COLUMNS, rank_columns, reasons
from rarefind.detection.scoring import chosen_codes, class_probabilities, over_rows
from rarefind.detection.trees import feature_credit
from rarefind.frames.convert import plain_name, series_of

OWN_COLUMNS = ("row", "class", "probability", "alert", "alert_score", "unknown", "novelty", "reason")
LIVE_COLUMNS = ("warning", "error")  # that a stream and the service add
FIGURES = ("probability", "alert_score", "novelty")
DECIMALS = 6  # of those, when they are written: about the precision of the float32 features
REASON_TREES = 32  # enough to rank the first three columns, at a tenth of the cost of all
PLAINLY_UNUSUAL = 2  # in the robust view; a cell that is farther from the usual one explains no more for it
TIE_BREAK = 1e-3  # lets either factor of a column's credit rank the columns where the other is zero
_FINDINGS = [("code", int), ("probability", float), ("logit", float), ("novelty", float), ("why", int, MOST_COLUMNS)]


def assess(model: Model, frame: pl.DataFrame, cut: float, *, index: pl.Series | None = None) -> pl.DataFrame:
    """The id column if the table has it or else its `index`, and then `OWN_COLUMNS` but for the first."""
    frame = model.encoder.named(frame)
    ids = _id_column(frame, model.encoder.id_column_)
    if not ids and index is not None:
        ids = _id_column(index.to_frame(), index.name)
    return pl.DataFrame([*ids, *score_columns(model, frame, cut)])


def score_columns(model: Model, frame: pl.DataFrame, cut: float, *, decimals: int | None = None) -> list[pl.Series]:
    """`OWN_COLUMNS` but for the first."""
    found = over_rows(model, frame, partial(assess_block, cut=cut))
    figures = np.array([found["probability"], expit(found["logit"]), found["novelty"]])
    probability, alert_score, novelty = figures if decimals is None else figures.round(decimals)
    key_words = KeyWords(model.key_words, np.where(found["logit"] > cut, found["code"], NO_CLASS))
    return [
        series_of("class", model.classes)[found["code"]],
        pl.Series("probability", probability),
        pl.Series("alert", found["logit"] > cut),
        pl.Series("alert_score", alert_score),
        pl.Series("unknown", found["novelty"] > 1),
        pl.Series("novelty", novelty),
        reasons(model.encoder, model.usual, frame, found["why"], key_words).alias("reason"),
    ]


def carried(frame: pl.DataFrame, names: Iterable[str], taken: Container[str] = OWN_COLUMNS) -> list[pl.Series]:
    """Some of the table's columns, each once, under names that the scores have not `taken`."""
    columns = [frame[name] for name in dict.fromkeys(names)]
    return [cells.alias(f"{cells.name} (table)") if plain_name(cells.name) in taken else cells for cells in columns]


def _id_column(frame: pl.DataFrame, id_name: str | None) -> list[pl.Series]:
    """One column or none."""
    if id_name is None:
        return []
    return carried(frame, [name for name in frame.columns if plain_name(name) == plain_name(id_name)][:1])


def assess_block(model: Model, view: np.ndarray, *, cut: float) -> np.ndarray:
    verdict = model.stack.score(view)
    codes = chosen_codes(verdict, model.stack.is_interest, cut)
    offsets = model.landmarks.offsets(view)
    found = np.empty(len(view), _FINDINGS)
    found["code"] = codes
    found["probability"] = class_probabilities(verdict, model.stack.is_interest)[np.arange(len(view)), codes]
    found["logit"] = verdict.logits
    found["novelty"] = model.landmarks.novelty(offsets, verdict)
    found["why"] = -1

    is_alert = verdict.logits > cut
    if is_alert.any():
        found["why"][is_alert] = rank_columns(model.encoder, _alert_credit(model, view[is_alert], codes[is_alert]))
    is_only_unknown = (found["novelty"] > 1) & ~is_alert
    if is_only_unknown.any():
        found["why"][is_only_unknown] = rank_columns(model.encoder, offsets[is_only_unknown] ** 2)
    return found


def _alert_credit(model: Model, view: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A cell that is as usual explains nothing to a reader, even if the trees looked at it."""
    credit = feature_credit(model.stack.forest.trees.first(REASON_TREES), view, codes)
    unusual = np.minimum(np.abs(view - model.usual_row), PLAINLY_UNUSUAL)
    return (credit + TIE_BREAK) * (unusual + TIE_BREAK)
