"""A mixture of linear experts: the form of all our learned weights."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

Signals = Mapping[str, np.ndarray | float]

SIGNAL_LIMIT = 12.0  # no signal that the weights were learned on went further


class Experts(NamedTuple):
    """Each expert adds up weighted signals to a log rate of success. The score is the log of the summed rates."""

    names: list[str]
    weights: np.ndarray  # experts by names
    biases: np.ndarray

    def score(self, signals: Signals) -> np.ndarray:
        log_rates = self.weights @ stacked(signals, self.names) + self.biases[:, None]
        peak = log_rates.max(axis=0)
        return peak + np.log(np.exp(log_rates - peak).sum(axis=0))

    def to_json(self) -> dict[str, list[float]]:
        columns = zip(["bias", *self.names], [self.biases, *self.weights.T], strict=True)
        return {name: [round(float(weight), 4) for weight in column] for name, column in columns}


def as_chance(log_odds: float) -> float:
    return float(0.5 + 0.5 * np.tanh(log_odds / 2))


def stacked(signals: Signals, names: list[str]) -> np.ndarray:
    """A row for each name. A signal of the whole table is repeated for every candidate."""
    matrix = np.empty((len(names), max(np.size(signals[name]) for name in names)), np.float32)
    for row, name in zip(matrix, names, strict=True):
        row[:] = signals[name]
    return matrix.clip(-SIGNAL_LIMIT, SIGNAL_LIMIT, out=matrix)


@cache
def shipped(purpose: str) -> Experts:
    """The experts for one purpose, as `python -m training` wrote them."""
    columns = json.loads(files(__package__).joinpath("weights.json").read_text())[purpose]
    biases = np.array(columns.pop("bias"), np.float32)
    return Experts(list(columns), np.array(list(columns.values()), np.float32).T, biases)
