"""From a table's answers to a detector, measured on the verifying draws if there are enough."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rarefind.detection import scoring
from rarefind.detection.chance_curve import RankedTable
from rarefind.detection.default_cut import pool_shift
from rarefind.detection.detector import RareDetector, fit_table, with_model
from rarefind.detection.leaks import LeakWarning
from rarefind.detection.model import Model
from rarefind.detection.survey import FEWEST_DRAWS, Draws, KnownRows, run_survey
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.pool import Pool
from rarefind.encoding.encoder import COLUMN_OPTIONS
from rarefind.learning.labels import Label


def fit_detector(knowledge: Knowledge, options: dict[str, Any]) -> RareDetector:
    """A detector of all the labels. `options` are its parameters, other than those that the pool's encoder has."""
    pool = knowledge.pool
    labels = knowledge.answers.labels
    answered = [draw for draw in knowledge.draws if draw.label is not None]
    judged = {draw.row: labels[draw.row] for draw in answered}
    if pool.has_earlier:
        judged |= {row: label for row, label in labels.items() if row in pool.batch}
    detector, held_out_logits = fit_on_labels(pool, judged | labels, options, n_first=len(judged))
    for message in detector.warnings_:
        warnings.warn(message, LeakWarning, stacklevel=3)
    if len(answered) < FEWEST_DRAWS or detector.model_.is_fully_labeled:
        return detector
    model = detector.model_
    labeled = KnownRows.of(model.held_out, model.stack.is_interest)
    if pool.has_earlier:  # the figures are the batch's
        is_fair = ~np.isnan(held_out_logits)
        is_positive = _is_of_interest(model, judged.values())
        labeled = KnownRows(held_out_logits[is_fair], np.ones(np.count_nonzero(is_fair)), is_positive[is_fair])
    return with_model(detector, _surveyed(model, knowledge, held_out_logits[: len(answered)], labeled))


def fit_on_labels(
    pool: Pool, labels: Mapping[int, Label], options: dict[str, Any], *, n_first: int = 0
) -> tuple[RareDetector, np.ndarray]:
    """A detector of these labels and the rest of the batch, and the held-out logits of the first `n_first`."""
    columns = {name: getattr(pool.encoder, name) for name in COLUMN_OPTIONS}
    detector = RareDetector(**columns | options)
    rows = list(labels)
    is_mixed = len({type(label) for label in labels.values()}) > 1
    y = np.array(list(labels.values()), object if is_mixed else None)
    is_unlabeled = np.ones(len(pool.frame), bool)
    is_unlabeled[rows] = False
    is_open = is_unlabeled & pool.is_in_batch(np.arange(len(pool.frame)))
    unlabeled = pool.frame.filter(is_open if is_open.any() else is_unlabeled)
    logits = fit_table(
        detector, pool.frame[rows], y, unlabeled, n_first=n_first, has_earlier=pool.has_earlier, encoder=pool.encoder
    )
    return detector, logits


def point_logits(model: Model, pool: Pool) -> np.ndarray:
    has_copies = len(pool.counts) < len(pool.frame)
    frame = pool.frame[pool.first_row] if has_copies else pool.frame
    return scoring.over_rows(model, frame, lambda model, view: model.stack.score(view).logits)


def _is_of_interest(model: Model, labels: Iterable[Label | None]) -> np.ndarray:
    of_interest = set(model.classes[model.stack.is_interest].tolist())
    return np.array([label in of_interest for label in labels], bool)


def _surveyed(model: Model, knowledge: Knowledge, held_out_logits: np.ndarray, labeled: KnownRows) -> Model:
    """`held_out_logits` are those of the answered draws."""
    pool = knowledge.pool
    labels = knowledge.answers.labels
    logits = point_logits(model, pool)
    rows = knowledge.labeled_rows
    labeled_points = pool.point_of[rows]
    is_open = pool.counts > 0
    is_open[labeled_points] = False
    if not is_open.any():
        return model
    ranking = RankedTable.of(logits[is_open], pool.counts[is_open])

    is_positive = _is_of_interest(model, labels.values())
    n_copies = pool.rows_behind(rows) - np.where(pool.is_in_batch(rows), 1, 0)
    has_copies = n_copies > 0
    copies = KnownRows(logits[labeled_points][has_copies], n_copies[has_copies], is_positive[has_copies])

    answered = [draw for draw in knowledge.draws if draw.label is not None]
    skipped = [draw for draw in knowledge.draws if draw.label is None]
    drawn = answered + skipped
    drawn_logits = np.append(held_out_logits, logits[pool.point_of[[draw.row for draw in skipped]]])
    # The only row of its class has no held-out score, so it keeps the place that it had when it was drawn. If it is of
    # interest, nothing shows how many more of its class the detector now finds.
    is_alone = np.isnan(drawn_logits)
    earlier_logits = ranking.logits_at(np.array([draw.rank for draw in drawn]))
    is_drawn_positive = _is_of_interest(model, (draw.label for draw in drawn))
    draws = Draws(
        logits=np.where(is_alone, earlier_logits, drawn_logits),
        chances=np.array([draw.chance for draw in drawn]),
        is_positive=is_drawn_positive,
        is_settled=np.array([draw.label is not None for draw in drawn]) & ~(is_alone & is_drawn_positive),
    )
    survey, cut = run_survey(
        ranking,
        draws,
        copies=copies,
        labeled=labeled,
        shift=pool_shift(n_examples=is_positive.sum(), n_labels=len(labels), n_unlabeled=model.n_unlabeled),
    )
    return replace(model, survey=survey, best_cut=cut)
