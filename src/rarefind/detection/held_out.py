"""Labelled rows as the members saw them without their label, kept so that any threshold can be judged later."""

from typing import NamedTuple

import numpy as np

from rarefind.detection.arrays import Arrays, checked, checked_positions
from rarefind.detection.figures import NOT_MEASURED, TAILS, Estimate, Figures

# These bound the model file. The figures depend on the rows near the threshold, which have high scores.
TOP_ROWS = 5000  # are all kept; a row of ten times that rank has a tenth of the chance
CLASS_ROWS = 500  # of each class at least, for a standard error of about 0.02 in its recall


class HeldOut(NamedTuple):
    logits: np.ndarray
    weights: np.ndarray
    normal_codes: np.ndarray  # the class that each row gets without an alert
    alert_codes: np.ndarray  # and with one
    true_codes: np.ndarray
    groups: np.ndarray  # rows that were held out together, and so are right or wrong together

    def figures(self, cut: float, is_interest: np.ndarray) -> Figures:
        is_alert = self.logits > cut
        is_positive = is_interest[self.true_codes]
        # F1 is 2J / (1 + J), for the share J of hits among the rows that are alerts or of interest.
        jaccard = self._share(is_alert & is_positive, among=is_alert | is_positive)
        return Figures(
            n_alerts=float(self.weights[is_alert].sum()),
            precision=self._share(is_positive, among=is_alert),
            recall=self._share(is_alert, among=is_positive),
            f1=Estimate(*(2 * share / (1 + share) for share in jaccard)),
        )

    def class_figures(self, cut: float, code: int) -> tuple[Estimate, Estimate]:
        """One class's precision and recall."""
        is_member = self.true_codes == code
        if not is_member.any():
            return NOT_MEASURED, NOT_MEASURED
        is_named = np.where(self.logits > cut, self.alert_codes, self.normal_codes) == code
        return self._share(is_member, among=is_named), self._share(is_named, among=is_member)

    def _share(self, is_hit: np.ndarray, *, among: np.ndarray) -> Estimate:
        """A weighted share, with Jeffreys' interval (Brown et al., 2001) at Kish's effective number of groups."""
        from scipy.special import betaincinv

        if not among.any():
            return NOT_MEASURED
        weights = self.weights[among]
        share = float(weights[is_hit[among]].sum() / weights.sum())
        group_weights = np.bincount(self.groups[among], weights)
        size = group_weights.sum() ** 2 / (group_weights @ group_weights)
        low, high = betaincinv(share * size + 0.5, (1 - share) * size + 0.5, TAILS).tolist()
        return Estimate(share, min(low, share), max(high, share))

    def take(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(*(array[rows] for array in self))

    @classmethod
    def joined(cls, parts: list["HeldOut"]) -> "HeldOut":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def thinned(self, rng: np.random.Generator) -> "HeldOut":
        """The rows with the highest scores, those of small classes, and a weighted sample of the rest."""
        ranks = 1 + np.argsort(np.argsort(-self.logits, kind="stable"))
        class_sizes = np.bincount(self.true_codes)[self.true_codes]
        rates = np.minimum(1, np.maximum(TOP_ROWS / ranks, CLASS_ROWS / class_sizes))
        kept = self._replace(weights=self.weights / rates).take(rng.random(len(rates)) < rates)
        return kept._replace(groups=np.unique(kept.groups, return_inverse=True)[1])

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_classes: int) -> "HeldOut":
        """Without stored groups, each row is its own."""
        n_rows = arrays["logits"].size
        arrays = {"groups": np.arange(n_rows)} | arrays
        return cls(
            logits=checked(arrays, "logits", np.float64, n_rows),
            weights=checked(arrays, "weights", np.float64, n_rows),
            normal_codes=checked_positions(arrays, "normal_codes", n_rows, below=n_classes),
            alert_codes=checked_positions(arrays, "alert_codes", n_rows, below=n_classes),
            true_codes=checked_positions(arrays, "true_codes", n_rows, below=n_classes),
            groups=checked_positions(arrays, "groups", n_rows, below=n_rows),
        )
