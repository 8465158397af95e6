"""Find the rare kinds of row in a table with few labels, then detect them."""

from importlib import import_module
from typing import Any

# Names load on first use, so that importing the package loads neither scikit-learn nor numba.
_HOMES = {
    "Discovery": "discovery.loop",
    "InputError": "errors",
    "Interleave": "discovery.strategies.interleave",
    "ME2Classifier": "ellipsoids.classifier",
    "MinimumEnclosingBall": "ellipsoids.ball",
    "NNDM": "discovery.strategies.nndm",
    "RareDetector": "detection.detector",
    "SEDER": "seder.estimator",
    "load": "detection.detector",
    "make_payments": "payments",
    "max_excluding_ellipsoid": "ellipsoids.ellipsoid",
    "read_table": "reading.table",
    "resources": "compute.blocks",
    "score_file": "detection.streams",
    "simulate": "discovery.simulate",
}

__version__ = "0.1.0"
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rarefind' has no attribute {name!r}")
    return getattr(import_module(f"rarefind.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
