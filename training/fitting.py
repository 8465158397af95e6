"""Fit a mixture of linear experts to recorded questions, by Adam."""

from typing import NamedTuple

import numpy as np

from rarefind.discovery.ranking.experts import Experts

BATCH = 32
N_HITS = 32
N_TOP_MISSES = 32
N_ROWS = 96


class Question(NamedTuple):
    """A sample of one question's candidates. Each stands for exp(`log_counts`) of them.

    `hits` numbers the classes that would be a success from 0, and is -1 at every other row.
    """

    signals: np.ndarray
    log_counts: np.ndarray
    hits: np.ndarray
    weight: float


class Adam:
    """Changes `parameters` in place, at a pace that warms up and then falls to nothing. The first column is a bias."""

    def __init__(self, parameters, *, n_steps, rate, decay):
        self._parameters = parameters
        self._n_steps = n_steps
        self._rate = rate
        self._decay = decay
        self._momentum = np.zeros_like(parameters)
        self._power = np.zeros_like(parameters)
        self._n_done = 0

    def step(self, gradient):
        self._n_done += 1
        self._momentum += 0.1 * (gradient - self._momentum)
        self._power += 0.01 * (gradient**2 - self._power)
        pace = self._rate * min(self._n_done / 30, 1 - self._n_done / self._n_steps)
        self._parameters -= pace * self._momentum / (np.sqrt(self._power / (1 - 0.99**self._n_done)) + 1e-6)
        self._parameters[:, 1:] *= 1 - pace * self._decay


def sample_question(rng, signals, scores, is_open, is_hit, classes, weight):
    """Hits of every class, the best-scored misses, and a weighted sample of the rest; `None` if there are too few."""
    order = np.argsort(-scores)
    misses = order[(is_open & ~is_hit)[order]]
    hits = order[(is_open & is_hit)[order]]
    if len(misses) <= N_ROWS:
        return None
    names, sizes = np.unique(classes[hits], return_counts=True)
    names = names[np.argsort(sizes)][:N_HITS]
    rows = []
    counts = []
    numbers = []
    for number, name in enumerate(names):
        own = hits[classes[hits] == name]
        n = min(len(own), (N_HITS - len(rows)) // (len(names) - number))
        n_top = n if n == len(own) else n // 2
        rows += [*own[:n_top], *rng.permutation(own[n_top:])[: n - n_top]]
        counts += [1] * n_top + [(len(own) - n_top) / max(1, n - n_top)] * (n - n_top)
        numbers += [number] * n
    n_drawn = N_ROWS - N_TOP_MISSES - len(rows)
    odds = 1 / np.arange(N_TOP_MISSES, len(misses))
    drawn = rng.choice(len(odds), n_drawn, p=odds / odds.sum())
    rows += [*misses[:N_TOP_MISSES], *misses[N_TOP_MISSES + drawn]]
    counts += [1] * N_TOP_MISSES + list(odds.sum() / odds[drawn] / n_drawn)
    numbers += [-1] * (N_TOP_MISSES + n_drawn)
    return Question(signals[:, rows].T.astype(np.float16), np.log(counts, dtype=np.float32), np.int8(numbers), weight)


def ranking_gradient(scores, log_counts, hits):
    """Half is the log loss of hitting any class, and half that of hitting each: the last class ends the search."""
    mass = np.exp(scores + log_counts - (scores + log_counts).max(axis=1, keepdims=True)) + 1e-30
    mass /= mass.sum(axis=1, keepdims=True)
    groups = np.arange(len(hits))[:, None] * (N_HITS + 1) + hits + 1
    of_each = mass / np.bincount(groups.ravel(), mass.ravel())[groups] / (hits.max(axis=1, keepdims=True) + 1)
    of_any = mass / (mass * (hits >= 0)).sum(axis=1, keepdims=True)
    return mass - (hits >= 0) * (of_any + of_each) / 2


def chance_gradient(scores, log_counts, hits):
    """The log loss of questions of one row, so that scores are log odds."""
    return 0.5 + 0.5 * np.tanh(scores / 2) - (hits >= 0)


def fit_experts(questions, names, gradient, *, n_experts, epochs=12, dropout=0.1, rate=0.015, decay=0.3):
    """Dropping signals at random keeps the weights from leaning on any one, which is what carries to new tables."""
    rng = np.random.default_rng(0)
    signals, log_counts, hits, weights = (np.array(part) for part in zip(*questions, strict=True))
    signals = signals.astype(np.float32)
    mean = signals[::7].mean(axis=(0, 1), dtype=float)
    scale = signals[::7].std(axis=(0, 1), dtype=float) + 1e-3
    signals -= mean.astype(np.float32)
    signals /= scale.astype(np.float32)
    parameters = np.float32(rng.normal(0, np.sqrt(0.05 / len(names)), (n_experts, len(names) + 1)))
    n_steps = epochs * len(signals) // BATCH
    adam = Adam(parameters, n_steps=n_steps, rate=rate, decay=decay)
    for batch in rng.choice(len(signals), (n_steps, BATCH), p=weights / weights.sum()):
        kept = np.float32((rng.random((BATCH, 1, len(names))) >= dropout) / (1 - dropout))
        rows = (signals[batch] * kept).reshape(-1, len(names))
        log_rates = parameters[:, 1:] @ rows.T + parameters[:, :1]
        rates = np.exp(log_rates - log_rates.max(axis=0))
        scores = log_rates.max(axis=0) + np.log(rates.sum(axis=0))
        slopes = gradient(scores.reshape(BATCH, -1), log_counts[batch], hits[batch]).ravel()
        slopes = np.float32(slopes * rates / rates.sum(axis=0) / BATCH)
        adam.step(np.column_stack([slopes.sum(axis=1), slopes @ rows]))
    return unscaled_experts(parameters, names, mean, scale)


def unscaled_experts(parameters, names, mean, scale):
    """From a bias and the weights of standardised signals, in a row for each expert."""
    unscaled = parameters[:, 1:] / scale
    return Experts(names, np.float32(unscaled), np.float32(parameters[:, 0] - unscaled @ mean))
