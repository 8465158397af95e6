"""From a table's answers to a detector, measured on the verifying draws if there are enough."""

import warnings
from collections.abc import Mapping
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
from rarefind.discovery.knowledge import Draw, Knowledge
from rarefind.discovery.pool import Pool
from rarefind.learning.labels import Label


def fit_detector(knowledge: Knowledge, options: dict[str, Any]) -> RareDetector:
    """A detector of all the labels. `options` are its parameters, other than those that the pool's encoder has."""
    labels = knowledge.answers.labels
    answered = [draw for draw in knowledge.draws if draw.label is not None]
    in_order = {draw.row: labels[draw.row] for draw in answered} | labels
    detector, held_out_logits = fit_on_labels(knowledge.pool, in_order, options, n_drawn=len(answered))
    for message in detector.warnings_:
        warnings.warn(message, LeakWarning, stacklevel=3)
    if len(answered) < FEWEST_DRAWS or detector.model_.is_fully_labeled:
        return detector
    return with_model(detector, _surveyed(detector.model_, knowledge, answered, held_out_logits))


def fit_on_labels(
    pool: Pool, labels: Mapping[int, Label], options: dict[str, Any], *, n_drawn: int = 0
) -> tuple[RareDetector, np.ndarray]:
    """A detector of these labels and the rest of the table, and the held-out logits of the first `n_drawn`."""
    columns = {name: getattr(pool.encoder, name) for name in ("ignore", "id", "categorical", "embed")}
    detector = RareDetector(**columns | options)
    rows = list(labels)
    is_mixed = len({type(label) for label in labels.values()}) > 1
    y = np.array(list(labels.values()), object if is_mixed else None)
    is_unlabeled = np.ones(pool.n_rows, bool)
    is_unlabeled[rows] = False
    unlabeled = pool.frame.filter(is_unlabeled)
    return detector, fit_table(detector, pool.frame[rows], y, unlabeled, n_first=n_drawn)


def point_logits(model: Model, pool: Pool) -> np.ndarray:
    has_copies = len(pool.counts) < pool.n_rows
    frame = pool.frame[pool.first_row] if has_copies else pool.frame
    return scoring.over_rows(model, frame, lambda model, view: model.stack.score(view).logits)


def _surveyed(model: Model, knowledge: Knowledge, answered: list[Draw], held_out_logits: np.ndarray) -> Model:
    pool = knowledge.pool
    labels = knowledge.answers.labels
    is_interest = model.stack.is_interest
    of_interest = set(model.classes[is_interest].tolist())
    logits = point_logits(model, pool)
    labeled_points = pool.point_of[list(labels)]
    is_open = np.ones(len(logits), bool)
    is_open[labeled_points] = False
    if not is_open.any():
        return model
    ranking = RankedTable.of(logits[is_open], pool.counts[is_open])

    is_positive = np.array([label in of_interest for label in labels.values()])
    n_copies = pool.rows_behind(labeled_points) - 1
    has_copies = n_copies > 0
    copies = KnownRows(logits[labeled_points][has_copies], n_copies[has_copies], is_positive[has_copies])

    skipped = [draw for draw in knowledge.draws if draw.label is None]
    drawn = answered + skipped
    drawn_logits = np.append(held_out_logits, logits[pool.point_of[[draw.row for draw in skipped]]])
    # The only row of its class has no held-out score, so it keeps the place that it had when it was drawn. If it is of
    # interest, nothing shows how many more of its class the detector now finds.
    is_alone = np.isnan(drawn_logits)
    earlier_logits = ranking.logits_at(np.array([draw.rank for draw in drawn]))
    is_drawn_positive = np.array([draw.label in of_interest for draw in drawn])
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
        labeled=KnownRows.of(model.held_out, is_interest),
        shift=pool_shift(n_examples=is_positive.sum(), n_labels=len(labels), n_unlabeled=model.n_unlabeled),
    )
    return replace(model, survey=survey, best_cut=cut)
