"""Interleave (Pelleg and Moore, 2004), a baseline of the SEDER paper that is told the number of classes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rarefind.compute.memory import require_memory
from rarefind.discovery.pool import Pool
from rarefind.discovery.strategies.protocol import PENDING, Evidence, Picker
from rarefind.errors import InputError

RIDGE = 1e-3  # on unit-variance features; keeps a component of one row invertible
FIRST_STEPS = 20  # of EM, after which the order of the questions hardly changes
LATER_STEPS = 4  # since each later fit starts from the one before


@dataclass(frozen=True)
class Interleave:
    """Fit a Gaussian per class and a uniform background; each in turn offers the least likely row that it owns.

    The mixture is fitted again after each round, with every labelled row pinned to its class's component.
    """

    n_classes: int

    def prepare(self, pool: Pool, seed: int) -> Picker:
        if self.n_classes < 1:
            raise InputError(f"interleave needs one class or more, not {self.n_classes}")
        n_points, n_features = pool.matrix.shape
        require_memory(8 * (n_points * (3 * n_features + 4 * self.n_classes) + n_features**2), "interleave")
        return _Rounds(pool, self.n_classes, seed).pick


class _Mixture(NamedTuple):
    log_density: np.ndarray  # points by components, the background last
    shares: np.ndarray
    component_of: dict[int, int]  # by class

    def memberships(self) -> np.ndarray:
        joint = self.log_density + np.log(self.shares)
        odds = np.exp(joint - joint.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


class _Rounds:
    def __init__(self, pool: Pool, n_classes: int, seed: int) -> None:
        self.points = pool.standardized()
        self.counts = pool.counts
        self.n_classes = n_classes
        self.log_uniform = -np.log(np.ptp(self.points, axis=0).clip(1)).sum()
        centers = np.random.default_rng(seed).choice(self.points, n_classes, p=self.counts / pool.n_rows)
        columns = [self._log_gaussian(center, np.eye(len(center))) for center in centers]
        start = _Mixture(self._with_background(columns), np.full(n_classes + 1, 1 / (n_classes + 1)), {})
        self.first = self._fit(start, [], FIRST_STEPS)
        self.latest: tuple[list[tuple[int, int]], _Mixture] = [], self.first

    def _log_gaussian(self, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        factor = np.linalg.cholesky(covariance)
        white = (self.points - mean) @ np.linalg.inv(factor).T
        return -0.5 * np.einsum("ij,ij->i", white, white) - np.log(np.sqrt(2 * np.pi) * factor.diagonal()).sum()

    def _with_background(self, columns: list[np.ndarray]) -> np.ndarray:
        return np.array([*columns, np.full(len(self.points), self.log_uniform)]).T

    def _fit(self, mixture: _Mixture, answers: list[tuple[int, int]], n_steps: int) -> _Mixture:
        component_of = dict(mixture.component_of)
        for point, code in answers:
            if code != PENDING and code not in component_of:
                free = sorted(set(range(self.n_classes)) - set(component_of.values())) or range(self.n_classes)
                component_of[code] = max(free, key=lambda component: mixture.log_density[point, component])
        pinned = [point for point, code in answers if code != PENDING]
        components = [component_of[code] for _, code in answers if code != PENDING]
        for _ in range(n_steps):
            memberships = mixture.memberships()
            memberships[pinned] = np.eye(self.n_classes + 1)[components]
            weights = memberships.T * self.counts + 1e-10
            columns = []
            for weight in weights[:-1] / weights[:-1].sum(axis=1, keepdims=True):
                mean = weight @ self.points
                spread = (self.points - mean) * np.sqrt(weight)[:, None]
                columns.append(self._log_gaussian(mean, spread.T @ spread + RIDGE * np.eye(len(mean))))
            mixture = _Mixture(self._with_background(columns), weights.sum(axis=1) / weights.sum(), component_of)
        return mixture

    def pick(self, evidence: Evidence) -> int:
        round_length = self.n_classes + 1
        turn = len(evidence.points) % round_length
        answers = list(zip(evidence.points.tolist(), evidence.classes.tolist(), strict=True))
        done, mixture = self.latest
        if len(done) > len(answers) or done != answers[: len(done)]:
            done = []
            mixture = self.first
        for stop in range(len(done) + round_length, len(answers) + 1, round_length):
            done = answers[:stop]
            mixture = self._fit(mixture, done, LATER_STEPS)
        self.latest = done, mixture
        owner = (mixture.log_density + np.log(mixture.shares)).argmax(axis=1)
        while not evidence.is_open[owner == turn].any():
            turn = (turn + 1) % round_length
        likelihood = mixture.log_density[:, turn]
        if turn == self.n_classes:  # the background is flat, so its rows go by how unlikely every Gaussian finds them
            likelihood = mixture.log_density[:, :-1].max(axis=1)
        return evidence.among(owner == turn).best(-likelihood)
