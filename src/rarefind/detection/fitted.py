"""What scoring needs of a detector. `score` and `serve` use this alone, and so start without scikit-learn."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from rarefind.compute.logistic import logit
from rarefind.detection.model import Model
from rarefind.detection.storage import load_model
from rarefind.learning.thresholds import check_threshold, cut_for_rate


class Fitted(Protocol):
    """A fitted `RareDetector`, or a `SavedDetector`."""

    alert_rate: float | None
    threshold: float | None
    allow_broken: bool

    @property
    def model_(self) -> Model: ...


@dataclass
class SavedDetector:
    model_: Model
    alert_rate: float | None
    threshold: float | None
    allow_broken: bool = False

    @classmethod
    def load(cls, path: Path) -> "SavedDetector":
        model, parameters = load_model(path)
        return cls(model, parameters.get("alert_rate"), parameters.get("threshold"))


def alert_cut(detector: Fitted) -> float:
    """The log odds above which a row raises an alert. `threshold_` cannot stand in for them: it rounds to 1."""
    model = detector.model_
    check_threshold(detector.alert_rate, detector.threshold)
    if detector.alert_rate is not None:
        return cut_for_rate(model.cuts, detector.alert_rate)
    if detector.threshold is not None:
        return float(logit(detector.threshold))
    return model.best_cut
