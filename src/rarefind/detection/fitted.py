"""What scoring needs of a detector. `rarefind score` uses this alone, and so starts without scikit-learn."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Protocol

from rarefind.compute.logistic import logit
from rarefind.detection.model import Model
from rarefind.detection.storage import load_model
from rarefind.errors import InputError
from rarefind.learning.thresholds import cut_for_rate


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
        saved = cls(model, parameters.get("alert_rate"), parameters.get("threshold"))
        try:
            check_threshold(saved.alert_rate, saved.threshold)
        except InputError as error:
            raise damaged(path, error) from error
        return saved


def damaged(path: str | Path, error: Exception) -> InputError:
    return InputError(f"{path} is damaged ({error}); train the model again")


def check_threshold(alert_rate: Any, threshold: Any) -> None:
    for name, value in (("alert rate", alert_rate), ("threshold", threshold)):
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
            raise InputError(f"the {name} must lie between 0 and 1, such as 0.01 for 1%, not {value!r}")
    if alert_rate is not None and threshold is not None:
        raise InputError("give an alert rate or a threshold, not both")


def alert_cut(detector: Fitted) -> float:
    """The log odds above which a row raises an alert. `threshold_` cannot stand in for them: it rounds to 1."""
    model = detector.model_
    check_threshold(detector.alert_rate, detector.threshold)
    if detector.alert_rate is not None:
        return cut_for_rate(model.cuts, detector.alert_rate)
    if detector.threshold is not None:
        return float(logit(detector.threshold))
    return model.best_cut
