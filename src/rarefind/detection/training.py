"""From a sample of raw rows to a model."""

import difflib
from typing import Any

import numpy as np

from rarefind.compute.blas import serial_blas
from rarefind.compute.memory import require_memory
from rarefind.detection.held_out import HeldOut
from rarefind.detection.leaks import leak_warnings
from rarefind.detection.model import Model
from rarefind.detection.novelty import fit_landmarks, steady_features
from rarefind.detection.reasons import usual_cells
from rarefind.detection.rows import TrainingRows
from rarefind.detection.sample import Sample, encode_labels
from rarefind.detection.stack import StackFit, best_class, fit_stack, judging_weights
from rarefind.detection.trees import oblique_directions
from rarefind.detection.unlabeled import POOL_ROWS, first_guess, with_pool_as_normal
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.views import robust_view
from rarefind.errors import InputError
from rarefind.learning.labels import UNLABELED
from rarefind.learning.roles import guess_normal
from rarefind.learning.thresholds import best_f1_threshold, cuts_for_rates
from rarefind.neighbors.duplicates import distinct_rows

USUAL_ROWS = 2000  # that a normal row's typical cells are taken from; they give a median to about a percentile
# Training holds about this many float32 copies of the view, and of the votes.
VIEW_COPIES = 8
VOTE_COPIES = 6


def train(sample: Sample, encoder: Encoder, normal: list[Any] | None, seed: int) -> Model:
    """Fit the encoder and everything after it. `normal` lists the normal classes, or is None for a guess."""
    sample, normal = _with_two_classes(sample, normal)
    view = _encode(sample, encoder)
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
    with serial_blas():
        directions = oblique_directions(view)
        shares = np.zeros((0, len(sample.classes)))
        if len(pool):
            shares = first_guess(rows, len(sample.classes), directions, seed)
        sizes = np.bincount(sample.codes[labeled], sample.weights[labeled], len(sample.classes))
        sizes += np.bincount(shares.argmax(axis=1), minlength=len(sizes)) * sample.sizes[-1] / max(1, len(shares))
        is_interest = _is_interest(sample.classes, sizes, normal)
        if len(pool):
            rows = with_pool_as_normal(rows, is_interest, shares, sizes)
        fit = fit_stack(rows, is_interest, directions, seed=seed)

    # Alert rates and novelty refer to the whole table that the labels came from, pool and all.
    table_logits = np.append(fit.held_out.logits, fit.stack.score(view[pool[POOL_ROWS:]]).logits)
    cuts = cuts_for_rates(table_logits, sample.weights[np.append(labeled, pool)])
    table_weights = sample.weights[used] * np.where(rows.is_labeled, 1, max(1, len(pool) / POOL_ROWS))

    is_positive = is_interest[sample.codes[labeled]]
    ordinary = np.append(labeled[~is_positive], pool)
    usual = rng.choice(ordinary, USUAL_ROWS, p=sample.weights[ordinary] / sample.weights[ordinary].sum())
    landmarks = fit_landmarks(
        rows._replace(weights=table_weights),
        fit.held_out.shares,
        fit.stack.forest,
        is_steady=steady_features(encoder.transform(sample.head)),
        rng=rng,
    )
    return Model(
        encoder=encoder,
        classes=sample.classes,
        stack=fit.stack,
        landmarks=landmarks,
        held_out=_held_out(fit, rows, sample.n_labels).thinned(rng),
        best_cut=_best_cut(fit, rows),
        cuts=cuts,
        n_labels=sample.n_labels,
        n_unlabeled=sample.n_unlabeled,
        usual=usual_cells(encoder, sample.frame[usual]),
        usual_row=np.median(view[usual], axis=0),
        warnings=leak_warnings(encoder, view[labeled], is_positive, rng),
    )


def _encode(sample: Sample, encoder: Encoder) -> np.ndarray:
    """Fit the encoder, and give the sample's robust view."""
    _fit_encoder(encoder, sample)
    n_rows = len(sample.frame)
    n_features = len(encoder.features_)
    n_cells = n_rows * (VIEW_COPIES * n_features + VOTE_COPIES * len(sample.classes))
    require_memory(n_cells * np.float32().itemsize, f"Training on {n_rows:,} rows of {n_features:,} features")
    return robust_view(encoder.transform(sample.frame), encoder.is_indicator_)


def _held_out(fit: StackFit, rows: TrainingRows, n_labels: np.ndarray) -> HeldOut:
    logits, shares = fit.held_out
    is_interest = fit.stack.is_interest
    held_out = HeldOut(
        logits=logits,
        weights=rows.weights,
        normal_codes=best_class(shares, ~is_interest),
        alert_codes=best_class(shares, is_interest),
        true_codes=rows.codes,
    )
    has_peer = n_labels[rows.codes] > 1  # pool rows that took a lone label's class are no test of it
    return held_out.take(fit.is_fair & rows.is_labeled & has_peer)


def _best_cut(fit: StackFit, rows: TrainingRows) -> float:
    if not fit.is_validated:
        return 0.0  # the usual blend puts its boundary here
    is_positive = fit.stack.is_interest[rows.codes]
    fair = fit.is_fair
    return best_f1_threshold(fit.held_out.logits[fair], is_positive[fair], judging_weights(rows)[fair])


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
