"""Labelled rows as the members saw them without their label, kept so that any threshold can be judged later."""

from typing import NamedTuple

import numpy as np

from rarefind.detection.arrays import Arrays, checked, checked_positions

# These bound the model file. The figures depend on the rows near the threshold, which have high scores.
TOP_ROWS = 5000  # are all kept; a row of ten times that rank has a tenth of the chance
CLASS_ROWS = 500  # of each class at least, for a standard error of about 0.02 in its recall


class HeldOut(NamedTuple):
    logits: np.ndarray
    weights: np.ndarray
    normal_codes: np.ndarray  # the class that each row gets without an alert
    alert_codes: np.ndarray  # and with one
    true_codes: np.ndarray

    def take(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(*(array[rows] for array in self))

    def thinned(self, rng: np.random.Generator) -> "HeldOut":
        """The rows with the highest scores, those of small classes, and a weighted sample of the rest."""
        ranks = 1 + np.argsort(np.argsort(-self.logits, kind="stable"))
        class_sizes = np.bincount(self.true_codes)[self.true_codes]
        rates = np.minimum(1, np.maximum(TOP_ROWS / ranks, CLASS_ROWS / class_sizes))
        return self._replace(weights=self.weights / rates).take(rng.random(len(rates)) < rates)

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_classes: int) -> "HeldOut":
        n_rows = arrays["logits"].size
        return cls(
            logits=checked(arrays, "logits", np.float64, n_rows),
            weights=checked(arrays, "weights", np.float64, n_rows),
            normal_codes=checked_positions(arrays, "normal_codes", n_rows, below=n_classes),
            alert_codes=checked_positions(arrays, "alert_codes", n_rows, below=n_classes),
            true_codes=checked_positions(arrays, "true_codes", n_rows, below=n_classes),
        )
