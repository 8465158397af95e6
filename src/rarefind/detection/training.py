"""From a sample of raw rows to a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.compute.memory import require_memory
from rarefind.detection.blocks import block_numbers
from rarefind.detection.classes import one_class_error, settle_normal, with_label
from rarefind.detection.default_cut import cut_beside_pool
from rarefind.detection.held_out import HeldOut
from rarefind.detection.key_words import learn_key_words
from rarefind.detection.leaks import leak_warnings
from rarefind.detection.model import Model
from rarefind.detection.novelty import fit_landmarks, passing_features
from rarefind.detection.reasons import usual_cells
from rarefind.detection.rows import TrainingRows
from rarefind.detection.sample import Sample
from rarefind.detection.stack import StackFit, fit_stack, judging_weights
from rarefind.detection.trees import oblique_directions
from rarefind.detection.unlabeled import POOL_ROWS, with_pool_as_normal
from rarefind.detection.validation import held_out_rows, stricter_tests
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.views import robust_view
from rarefind.learning.labels import UNLABELED
from rarefind.learning.thresholds import best_f1_threshold, cuts_for_rates
from rarefind.neighbors.duplicates import distinct_rows

USUAL_ROWS = 2000  # that a normal row's typical cells are taken from; they give a median to about a percentile
RECURRING_SHARE = 0.5  # of a pool's rows; three quarters or more of a log's have copies, and of most tables' under 0.3
# Training holds about this many float32 copies of the view, and of the votes.
VIEW_COPIES = 8
VOTE_COPIES = 6


def train(sample: Sample, encoder: Encoder, normal: list[Any] | None, seed: int) -> tuple[Model, np.ndarray]:
    """Fit the encoder and everything after it. `normal` lists the normal classes, or is None for a guess.

    Also returns the held-out logit of each labelled row, or NaN for one that cannot be held out.
    """
    if len(sample.classes) == 1 and not sample.n_unlabeled:
        raise one_class_error(sample.classes.tolist()[0])
    view = _encode(sample, encoder)
    sample, is_interest = _with_roles(sample, view, normal)
    rng = np.random.default_rng(seed)
    labeled = np.flatnonzero(sample.codes != UNLABELED)
    pool = rng.permutation(np.flatnonzero(sample.codes == UNLABELED))
    used = np.append(labeled, pool[:POOL_ROWS])
    _, groups, _ = distinct_rows(view[used])
    rows = TrainingRows(
        view=view[used],
        codes=sample.codes[used],
        weights=sample.weights[used],
        groups=groups,
        is_labeled=sample.codes[used] != UNLABELED,
    )
    blocks = block_numbers(encoder.features_)
    with serial_blas():
        directions = oblique_directions(view, blocks)
        if len(pool):
            rows = with_pool_as_normal(rows, is_interest, directions, seed=seed)
        fit = fit_stack(rows, is_interest, directions, seed=seed)

    # Alert rates and novelty refer to the whole table that the labels came from, pool and all.
    table_logits = np.append(_later_logits(fit, rows), fit.stack.score(view[pool[POOL_ROWS:]]).logits)
    in_order = np.append(labeled, pool)
    is_own = np.ones(len(in_order), bool)
    if sample.n_own is not None:  # earlier tables' labels are mostly of interest, and would use up the alerts
        is_own[sample.n_own : len(labeled)] = False
    cuts = cuts_for_rates(table_logits[is_own], sample.weights[in_order][is_own])
    if len(pool):
        best_cut = _pool_cut(fit, rows, table_logits, codes=sample.codes[in_order], weights=sample.weights[in_order])
    else:
        best_cut = _best_cut(fit, rows)
    table_weights = sample.weights[used] * np.where(rows.is_labeled, 1, max(1, len(pool) / POOL_ROWS))

    is_positive = is_interest[sample.codes[labeled]]
    ordinary = np.append(labeled[~is_positive], pool)
    usual = rng.choice(ordinary, USUAL_ROWS, p=sample.weights[ordinary] / sample.weights[ordinary].sum())
    landmarks = fit_landmarks(
        rows._replace(weights=table_weights),
        fit.held_out,
        fit.stack.forest,
        blocks=blocks,
        is_passing=passing_features(encoder, sample.head),
        rng=rng,
    )
    model = Model(
        encoder=encoder,
        classes=sample.classes,
        stack=fit.stack,
        landmarks=landmarks,
        held_out=_held_out(fit, rows, sample.n_labels).thinned(rng),
        best_cut=best_cut,
        cuts=cuts,
        n_labels=sample.n_labels,
        n_unlabeled=sample.n_unlabeled,
        usual=usual_cells(encoder, sample.frame[usual]),
        key_words=learn_key_words(encoder, sample.frame, sample.codes),
        usual_row=np.median(view[usual], axis=0),
        warnings=leak_warnings(encoder, sample.frame[labeled], sample.codes[labeled], is_interest, rng),
    )
    if model.is_fully_labeled and not is_positive.all():
        with serial_blas():
            frame = sample.frame[labeled]
            tests = stricter_tests(encoder, frame, rows.labeled(), is_interest, directions, cut=best_cut, seed=seed)
        model = replace(model, tests=[test.thinned(rng) for test in tests.held_out], test_notes=tests.notes)
    return model, np.where(fit.is_fair, fit.held_out.logits, np.nan)[rows.is_labeled]


def _encode(sample: Sample, encoder: Encoder) -> np.ndarray:
    """Fit the encoder, and give the sample's robust view."""
    has_all_rows = not sample.n_unlabeled and sample.weights.max() == 1
    encoder.fit(sample.frame, unbroken=None if has_all_rows else sample.head)
    n_rows = len(sample.frame)
    n_features = len(encoder.features_)
    n_cells = n_rows * (VIEW_COPIES * n_features + VOTE_COPIES * len(sample.classes))
    require_memory(n_cells * np.float32().itemsize, f"Training on {n_rows:,} rows of {n_features:,} features")
    return robust_view(encoder.transform(sample.frame), encoder.is_indicator_)


def _with_roles(sample: Sample, view: np.ndarray, normal: list[Any] | None) -> tuple[Sample, np.ndarray]:
    """The sample, with the pool's class if that is needed, and whether each class is of interest."""
    labels = sample.classes.tolist()
    normal = settle_normal(normal, labels, codes=sample.codes, view=view, weights=sample.weights)
    if normal[0] not in labels:
        sample = sample.with_classes(*with_label(sample.classes, normal[0]))
    return sample, np.array([label not in normal for label in sample.classes.tolist()])


def _held_out(fit: StackFit, rows: TrainingRows, n_labels: np.ndarray) -> HeldOut:
    held_out = held_out_rows(fit.held_out, rows, fit.stack.is_interest)
    has_peer = n_labels[rows.codes] > 1  # pool rows that took a lone label's class are no test of it
    return held_out.take(fit.is_fair & rows.is_labeled & has_peer)


def _later_logits(fit: StackFit, rows: TrainingRows) -> np.ndarray:
    """What later rows like these will score: the held-out logits, but the model's own for a pool row that recurs.

    Such a row, as a log's line is, was held out with all its copies. Later copies will not be so strange.
    """
    repeated = np.flatnonzero(~rows.is_labeled & rows.has_copies())
    logits = fit.held_out.logits.copy()
    logits[repeated] = fit.stack.score(rows.view[repeated]).logits
    return logits


def _pool_cut(
    fit: StackFit, rows: TrainingRows, logits: np.ndarray, *, codes: np.ndarray, weights: np.ndarray
) -> float:
    """The other arguments go on past `rows`, to the end of the pool."""
    is_labeled = codes != UNLABELED
    is_positive = fit.stack.is_interest[codes]
    untested = np.flatnonzero(~fit.is_fair & is_labeled[: len(fit.is_fair)])
    logits = logits.copy()
    logits[untested] = np.where(is_positive[untested], np.inf, -np.inf)  # as the model itself scores them
    floor = _highest_normal_copy(rows, fit.stack.is_interest, logits)
    if rows.has_copies()[~rows.is_labeled].mean() >= RECURRING_SHARE:
        # More rows of a class are then near copies of its examples, and it takes no bold cut to reach them.
        floor = max(floor, logits[is_labeled & is_positive].min(initial=0))
    return max(cut_beside_pool(logits, is_labeled, is_positive, weights), floor)


def _highest_normal_copy(rows: TrainingRows, is_interest: np.ndarray, logits: np.ndarray) -> float:
    """A row that was labelled normal must not raise an alert each time that it recurs, as a log's line does.

    One that the model takes for likelier of interest than not may be a slip, and so does not count.
    """
    is_normal = rows.is_labeled & ~is_interest[rows.codes]
    is_copy = ~rows.is_labeled & np.isin(rows.groups, rows.groups[is_normal])
    copies = logits[: len(is_copy)][is_copy]
    return float(copies[copies < 0].max(initial=-np.inf))


def _best_cut(fit: StackFit, rows: TrainingRows) -> float:
    if not fit.is_validated:
        return 0.0  # the usual blend puts its boundary here
    is_positive = fit.stack.is_interest[rows.codes]
    fair = fit.is_fair
    return best_f1_threshold(fit.held_out.logits[fair], is_positive[fair], judging_weights(rows)[fair])
