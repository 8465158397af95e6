"""Refuse a batch whose columns are so unlike the fitted ones that its scores would be wrong."""

import numpy as np
import polars as pl

from rarefind.detection.model import Model
from rarefind.encoding.findings import Finding
from rarefind.errors import InputError, option
from rarefind.wording import counted

MOST_NAMED = 3  # broken columns in one message


def batch_findings(model: Model, table: pl.DataFrame | np.ndarray) -> list[Finding]:
    """`encoder.check`, in the light of the model and of the batch as a whole.

    An empty column is broken if the model rests on it. A flood of copies of one row is not, though all its columns
    are constant.
    """
    encoder = model.encoder
    findings = [
        finding._replace(is_broken=True) if finding.kind == "empty" and _rests_on(model, finding.column) else finding
        for finding in encoder.check(table)
    ]
    constant = [finding for finding in findings if finding.kind == "constant"]
    if len(constant) > 1 and len(encoder.distinct_rows(table)[0]) == 1:
        return [finding._replace(is_broken=False) if finding in constant else finding for finding in findings]
    return findings


def _rests_on(model: Model, name: str) -> bool:
    """Whether this column was mostly filled when fitting, and has most of the forest's importance."""
    [column] = [column for column in model.encoder.columns_ if column.name == name]
    is_own = np.array([feature.column == name for feature in model.encoder.features_])
    importance = model.stack.forest.importance
    return column.gap_share < 0.5 and importance[is_own].sum() > importance[~is_own].sum()


def refuse_broken(findings: list[Finding], *, file_row: int | None = None) -> None:
    """Raise an `InputError` if a column is so unlike the fitted one that the scores would be wrong.

    `file_row` is where the batch starts, from 1, if it was read from a file.
    """
    broken = [finding for finding in findings if finding.is_broken]
    if not broken:
        return
    problem = "; ".join(finding.message for finding in broken[:MOST_NAMED])
    if len(broken) > MOST_NAMED:
        problem += f"; and likewise {counted(len(broken) - MOST_NAMED, 'other column')}"
    if file_row is not None and file_row > 1:
        problem = f"in the batch that starts at row {file_row:,}, {problem}"
    remedy = "mend the table"
    if file_row is not None and any(finding.kind == "units" for finding in broken):
        remedy += f", set {option('decimal')} if its decimal mark is not that of the training table"
    raise InputError(
        f"{problem}. The scores would be wrong; {remedy}, or score it all the same with {option('allow_broken', True)}"
    )
