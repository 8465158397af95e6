"""From a sample of raw rows to a model."""

import difflib
from typing import Any

import numpy as np
import polars as pl

from rarefind.compute.blas import serial_blas
from rarefind.compute.memory import require_memory
from rarefind.detection.forest import Slants, find_slants, forest_votes
from rarefind.detection.leaks import leak_warnings
from rarefind.detection.model import Model
from rarefind.detection.novelty import Landmarks, fit_landmarks
from rarefind.detection.quality import HeldOut, cuts_for_rates, thinned
from rarefind.detection.reasons import usual_cells
from rarefind.detection.sample import UNLABELED, Sample, encode_labels
from rarefind.detection.stack import (
    MEMBERS,
    Rows,
    Stack,
    best_on_each_side,
    can_validate,
    fit_stack,
    grow_rows,
    weigh_rows,
)
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.views import robust_view
from rarefind.errors import InputError
from rarefind.kernels.duplicates import distinct_rows
from rarefind.learning.calibration import best_f1_threshold
from rarefind.learning.roles import guess_normal

POOL_ROWS = 3000  # that the members train on
POOL_WEIGHT = 40  # in labelled rows, for all of those together
POOL_PER_EXAMPLE = 15  # more for each label of interest, while there are too few normal labels to set it against
TRUSTED_LABELS = 20  # with far fewer normal labels, a first guess at the pool's classes is worth nothing
FIRST_GUESS_TREES = 48
NOVELTY_ROWS = 8000
USUAL_ROWS = 2000  # that a normal row's typical cells are taken from
STEADY = 0.97  # of a column's steps from row to row go one way, if it counts time or rows


def train(
    sample: Sample, encoder: Encoder, normal: list[Any] | None, seed: int, members: tuple[str, ...] = MEMBERS
) -> Model:
    """Fit the encoder and everything after it. `normal` lists the normal classes, or is None for a guess."""
    sample, normal = _with_two_classes(sample, normal)
    _fit_encoder(encoder, sample)
    n_cells = len(sample.frame) * (8 * len(encoder.features_) + 6 * len(sample.classes))
    require_memory(4 * n_cells, f"Training on {len(sample.frame):,} rows of {len(encoder.features_):,} features")
    view, rng = robust_view(encoder.transform(sample.frame), encoder.is_indicator_), np.random.default_rng(seed)
    labeled = np.flatnonzero(sample.codes != UNLABELED)
    pool = rng.permutation(np.flatnonzero(sample.codes == UNLABELED))
    with serial_blas():
        slants = find_slants(view)
        rows, is_interest = _training_rows(sample, view, labeled, pool[:POOL_ROWS], normal, slants, seed)
        stack, (logits, shares), is_fair = fit_stack(rows, is_interest, slants, seed, members)
    positive, tested = is_interest[rows.codes], is_fair & rows.is_labeled
    tested &= sample.sizes[rows.codes] > 1  # pool rows that took a lone label's class are no test of it
    best_cut = 0.0
    if can_validate(rows, positive, is_fair):
        best_cut = best_f1_threshold(logits[is_fair], positive[is_fair], rows.judging_weights[is_fair])
    codes = np.column_stack([best_on_each_side(shares, is_interest), rows.codes])
    # Alert rates refer to the whole table that the labels came from, pool and all.
    table_weights = sample.weights[np.append(labeled, pool)]
    table_logits = np.append(logits, weigh_rows(stack, view[pool[POOL_ROWS:]]).logits)
    usual = np.append(labeled[~positive[: len(labeled)]], pool)
    usual = rng.choice(usual, USUAL_ROWS, p=sample.weights[usual] / sample.weights[usual].sum())
    row_weights = table_weights[: len(logits)] * np.where(rows.is_labeled, 1, max(1, len(pool) / POOL_ROWS))
    return Model(
        encoder,
        sample.classes,
        stack,
        _fit_novelty(stack, rows._replace(weights=row_weights), shares, _is_steady(encoder, sample.head), rng),
        thinned(HeldOut(logits[tested], rows.weights[tested], codes[tested]), rng),
        best_cut,
        cuts_for_rates(table_logits, table_weights),
        sample.sizes[:-1],
        int(sample.sizes[UNLABELED]),
        usual_cells(encoder, sample.frame[usual]),
        np.median(view[usual], axis=0),
        leak_warnings(encoder, view[labeled], positive[: len(labeled)], rng),
    )


def _with_two_classes(sample: Sample, normal: list[Any] | None) -> tuple[Sample, list[Any] | None]:
    """Where only classes of interest have labels, add the normal class that the pool stands for."""
    known, has_pool = sample.classes.tolist(), (sample.codes == UNLABELED).any()
    if has_pool and len(known) == 1 and not normal:
        normal = ["normal" if isinstance(known[0], str) else type(known[0])(0)]
    spellings = [str(label).casefold() for label in known]
    is_new = normal and len(normal) == 1 and not difflib.get_close_matches(str(normal[0]).casefold(), spellings, 1, 0.8)
    if has_pool and normal and normal[0] not in known and (is_new or len(known) == 1):
        is_mixed = sample.classes.dtype == object or isinstance(normal[0], str) != isinstance(known[0], str)
        classes, codes = encode_labels(np.array([*known, *normal], object if is_mixed else None))
        sample = sample.with_classes(classes, codes[:-1])
    if len(sample.classes) < 2:
        raise InputError(
            f"the labels have only one class, {known[0]!r}; label a row of another class, "
            "or give rows of interest together with unlabelled rows"
        )
    for label in normal or ():
        if label not in sample.classes.tolist():
            listed = ", ".join(map(repr, known[:12])) + (", ..." if len(known) > 12 else "")
            raise InputError(f"no row has the label {label!r}, so it cannot be normal; the classes are {listed}")
    return sample, normal


def _fit_encoder(encoder: Encoder, sample: Sample) -> None:
    """Sampling hides a counter's even steps, so counters are looked for in unbroken rows too."""
    counters = {}
    if len(sample.head) > 1 and ((sample.codes == UNLABELED).any() or sample.weights.max() > 1):
        try:
            unbroken = Encoder(ignore=encoder.ignore, id=encoder.id, categorical=encoder.categorical).fit(sample.head)
        except InputError:  # nothing varies in these rows; the fit below reports any fault that matters
            pass
        else:
            numbers = {column.name for column in encoder.fit(sample.frame).columns_ if column.role == "number"}
            counters = {c.name: c for c in unbroken.columns_ if c.role == "counter" and c.name in numbers}
            if not counters:
                return
            encoder.ignore = [c.name for c in encoder.columns_ if c.role == "ignored" or c.name in counters]
    encoder.fit(sample.frame)
    encoder.columns_ = [counters.get(column.name, column) for column in encoder.columns_]


def _training_rows(
    sample: Sample,
    view: np.ndarray,
    labeled: np.ndarray,
    pool: np.ndarray,
    normal: list[Any] | None,
    slants: Slants,
    seed: int,
) -> tuple[Rows, np.ndarray]:
    """The labelled rows and then the pool's, and which classes are of interest.

    Labels from discovery show the odd corners of a table and hardly its bulk. The pool fills that in: each of its
    rows counts as a fraction of a normal row, and less if a forest of the labelled rows takes it for one of interest.
    """
    used, n_classes = np.append(labeled, pool), len(sample.classes)
    rows = Rows(view[used], sample.codes[used], sample.weights[used], distinct_rows(view[used])[1], used >= 0)
    rows.is_labeled[len(labeled) :] = False
    codes, weights = rows.codes[: len(labeled)], rows.weights[: len(labeled)]
    counts, shares = np.bincount(codes, weights, n_classes), np.zeros((len(pool), n_classes))
    if len(pool):
        known = Rows(*(part[: len(labeled)] for part in rows))
        forest, _ = grow_rows(known, counts[codes] == 1, slants, FIRST_GUESS_TREES, seed)
        shares = forest_votes(forest, view[pool], n_classes) / FIRST_GUESS_TREES
    sizes = counts + np.bincount(shares.argmax(axis=1), minlength=n_classes) * sample.sizes[UNLABELED] / max(
        1, len(pool)
    )
    is_interest = _is_interest(sample.classes, sizes, normal)
    if len(pool):
        n_rare, n_normal = counts[is_interest].sum(), counts[~is_interest].sum()
        # With many classes of like size the pool is not mostly normal, and the first guess is all there is to go on.
        is_even = n_classes > 2 and sizes[~is_interest].sum() < sizes.sum() / 3 and counts[~is_interest].min() > 1
        trust = 1 if is_even else 1 - np.exp(-((n_normal / TRUSTED_LABELS) ** 2))
        belief = 1 - trust + trust * shares[:, ~is_interest].sum(axis=1) ** 2
        belief[np.isin(rows.groups[len(labeled) :], rows.groups[: len(labeled)][is_interest[codes]])] = 0
        total = POOL_WEIGHT + max(0, n_rare - n_normal) + (1 - trust) * POOL_PER_EXAMPLE * min(n_rare, TRUSTED_LABELS)
        rows.codes[len(labeled) :] = best_on_each_side(shares, is_interest)[:, 0]
        rows.weights[len(labeled) :] = np.maximum(belief, 1e-4) * min(1, total / len(pool))
    return rows, is_interest


def _is_interest(classes: np.ndarray, sizes: np.ndarray, normal: list[Any] | None) -> np.ndarray:
    """A detector needs a class on each side. Where one would be empty, the largest class alone is normal."""
    labels = classes.tolist()
    chosen = guess_normal(dict(zip(labels, sizes, strict=True))) if normal is None else normal
    is_interest = np.array([label not in chosen for label in labels])
    if is_interest.any() and not is_interest.all():
        return is_interest
    if normal is not None:
        raise InputError(
            f"{'no' if is_interest.any() else 'every'} class is marked as normal; "
            "a detector needs at least one normal class and one of interest"
        )
    return np.arange(len(labels)) != sizes.argmax()


def _is_steady(encoder: Encoder, head: pl.DataFrame) -> np.ndarray:
    """The features that rise or fall with the row number. Later rows pass their range, and are no stranger for it."""
    steps = np.sign(np.diff(encoder.transform(head), axis=0))
    n_steps = np.abs(steps).sum(axis=0)
    return (n_steps >= 20) & (np.abs(steps.sum(axis=0)) > (2 * STEADY - 1) * n_steps)


def _fit_novelty(
    stack: Stack, rows: Rows, shares: np.ndarray, is_steady: np.ndarray, rng: np.random.Generator
) -> Landmarks:
    # The normal classes are most of a table, so they get half of the landmarks however many other classes there are.
    n_kinds = int(stack.is_interest.sum())
    is_bulk = ~stack.is_interest[rows.codes] & (~rows.is_labeled | rows.is_labeled.all())
    strata = np.where(is_bulk, len(stack.is_interest) + rng.integers(n_kinds, size=len(is_bulk)), rows.codes)
    sizes = np.bincount(strata)[strata]
    rates = np.minimum(1, NOVELTY_ROWS / n_kinds / sizes)
    kept = rng.random(len(rates)) < rates
    importance = np.where(is_steady & ~is_steady.all(), np.nan, stack.importance)
    return fit_landmarks(rows.view[kept], strata[kept], (rows.weights / rates)[kept], shares[kept], importance, rng)
