"""The output of `score` as questions: the rows that it flagged as unknown, and the classes that it gave."""

from pathlib import Path

import numpy as np
import polars as pl

from rarefind.errors import InputError, option
from rarefind.frames.text import folded
from rarefind.project.returned import ReturnedSheet
from rarefind.project.view import ProjectView


def flag_scored(project: ProjectView, path: Path) -> None:
    """Flag the file's unknown rows, the most novel first. Its classes get keys, the commonest first."""
    sheet = ReturnedSheet(project, path)
    flags = sheet.column("unknown")
    if flags is None:
        raise InputError(f'{path} has no column "unknown"; give the file that `rarefind score` wrote for this table')
    classes = sheet.column("class")
    sheet.keep(folded(flags).is_in(["true", "1", "yes", "wahr", "vrai"]).arg_true())
    if not len(sheet.frame):
        raise InputError(f"no row of {path} is flagged as unknown; leave out {option('flagged')}")
    novelty = sheet.column("novelty")
    if novelty is not None:
        scores = novelty.str.replace(",", ".").cast(pl.Float64, strict=False)
        sheet.keep(scores.arg_sort(descending=True, nulls_last=True))
    rows = {line: row for line, row in enumerate(sheet.match()) if isinstance(row, int)}
    if not rows:
        raise InputError(f"no flagged row of {path} is in {project.name}; name the table that was scored")
    project.flagged = np.array(list(rows.values()))
    flagged_classes = sheet.column("class")
    if classes is not None and flagged_classes is not None:
        sizes = classes.alias("class").drop_nulls().value_counts().sort("count", "class", descending=[True, False])
        project.declare(project.history.present_name(name) or name for name in sizes["class"])
        project.scored = {row: flagged_classes[line] for line, row in rows.items()}
