"""A user's program, which `check-install` gives to mypy beside the installed package. It is never run."""

from typing import assert_type

import numpy as np
import polars as pl

import rarefind
from rarefind import Discovery, RareDetector

payments = rarefind.make_payments(5000)
assert_type(payments, pl.DataFrame)
assert_type(rarefind.read_table("payments.csv"), pl.DataFrame)
assert_type(rarefind.__version__, str)

discovery = rarefind.Discovery(payments, strategy=rarefind.Interleave(n_classes=5))
assert_type(discovery, Discovery)
assert_type(discovery.ask(5), np.ndarray)
assert_type(discovery.outlook().chance_of_new_class, float)
assert_type(discovery.classes[0].n_labeled, int)
assert_type(discovery.explain(0).reason, str)
assert_type(rarefind.simulate(payments, "kind", strategies=[rarefind.NNDM({"a": 1.0})]).labels_to_find("nndm"), float)

detector = discovery.detector()
assert_type(detector, RareDetector)
assert_type(rarefind.load("fraud.model"), RareDetector)
assert_type(RareDetector().fit(payments, payments["kind"]), RareDetector)
assert_type(detector.assess(payments), pl.DataFrame)
assert_type(detector.predict_proba(payments), np.ndarray)
with rarefind.resources(threads=1):
    for scored, notes in rarefind.score_file(detector, "payments.csv"):
        assert_type(scored, pl.DataFrame)
        assert_type(notes, list[str])

X = np.zeros((10, 2))
assert_type(rarefind.SEDER().fit(X).score_samples(X), np.ndarray)
assert_type(rarefind.ME2Classifier().fit(X, X[:, 0]).predict(X), np.ndarray)
assert_type(rarefind.MinimumEnclosingBall().fit(X).predict(X), np.ndarray)
assert_type(rarefind.max_excluding_ellipsoid(X[0], X, bound=1, mu=1, lam=1).sq_radius, float)
error: ValueError = rarefind.InputError("bad input")

# Mistakes are caught, since a comment that silences no error fails the check.
rarefind.Discovry(payments)  # type: ignore[attr-defined]
discovery.ask(gaol="collect")  # type: ignore[call-arg]
