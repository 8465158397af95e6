"""Put a detector's quality into words."""

import math
from typing import NamedTuple

from rarefind.detection.detector import RareDetector
from rarefind.detection.storage import WHAT_A_MODEL_HOLDS
from rarefind.project.summary import role
from rarefind.wording import percent


class QualityText(NamedTuple):
    summary: str
    header: list[str]
    rows: list[list[str]]
    warnings: list[str]
    basis: str
    contents: str = WHAT_A_MODEL_HOLDS


def describe_detector(detector: RareDetector) -> QualityText:
    quality = detector.quality_
    summary = f"It raises an alert for {percent(quality.alert_rate)} of the table's rows."
    if not math.isnan(quality.precision):
        summary += (
            f" Tested on labelled rows, {percent(quality.precision)} of its alerts were right (precision), and it "
            f"caught {percent(quality.recall)} of the rows of interest (recall)."
        )
    elif quality.is_measured:
        summary += f" Tested on labelled rows, it caught {percent(quality.recall)} of the rows of interest (recall)."
    rows = [
        [
            str(of_class.label),
            role(of_class.normal, is_guessed=False),
            f"{of_class.n_labels:,}",
            *("–" if math.isnan(share) else percent(share) for share in (of_class.precision, of_class.recall)),
        ]
        for of_class in quality.classes
    ]
    header = ["Class", "Role", "Labels", "Precision", "Recall"]
    return QualityText(
        summary=summary, header=header, rows=rows, warnings=list(detector.warnings_), basis=" ".join(quality.basis)
    )
