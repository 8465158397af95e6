"""Look for broken columns among rows that come a few at a time.

A column can be judged only in a batch, so the rows are gathered into windows. These end after fixed numbers of rows,
and what one shows holds for the rows of the next, so nothing depends on the sizes of the pieces.
"""

import polars as pl

from rarefind.detection.broken import MOST_NAMED, batch_findings
from rarefind.detection.model import Model
from rarefind.encoding.checks import CHECKED_ROWS
from rarefind.encoding.findings import MIN_COMPARED, Finding
from rarefind.frames.formats import AmbiguousCell
from rarefind.frames.pile import Pile
from rarefind.wording import listed

FIRST_WINDOW = 25  # rows, so that a feed that is wrong from the start shows at once; each next window is twice as long
LONGEST_WINDOW = CHECKED_ROWS  # a check looks at no more


class ColumnWatch:
    """`findings` are those of the latest window, and `warning` names its broken columns."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._pile = Pile()
        self._window = FIRST_WINDOW
        self._said: set[tuple[str, str]] = set()
        self._notes: list[str] = []
        self.findings: list[Finding] = []
        self.warning: str | None = None
        self.was_broken = False

    def see(self, frame: pl.DataFrame) -> list[str | None]:
        """Take in these rows, and give each the warning that held when it came."""
        warnings: list[str | None] = []
        while len(warnings) < len(frame):
            part = frame.slice(len(warnings), self._window - self._pile.n_rows)
            warnings += [self.warning] * len(part)
            self._pile.add(part)
            if self._pile.n_rows == self._window:
                self.judge()
                self._window = min(2 * self._window, LONGEST_WINDOW)
        return warnings

    def judge(self) -> None:
        """End the window, unless it is too short to tell."""
        if self._pile.n_rows < MIN_COMPARED:
            return
        self.findings = findings_of(self._model, self._pile.take())
        warning = warning_of(self.findings)
        if warning and not self.warning:
            self._notes.append(warning)
        elif self.warning and not warning:
            self._notes.append("no column is broken any more")
        for finding in self.findings:  # each window would repeat it with other figures
            if not finding.is_broken and (finding.column, finding.kind) not in self._said:
                self._said.add((finding.column, finding.kind))
                self._notes.append(finding.message)
        self.warning = warning
        self.was_broken |= warning is not None

    def take_notes(self) -> list[str]:
        """What is new since the last call."""
        notes = self._notes
        self._notes = []
        return notes


def findings_of(model: Model, frame: pl.DataFrame) -> list[Finding]:
    """Rows that can each be read may contradict each other, as in their decimal marks."""
    try:
        return batch_findings(model, frame)
    except AmbiguousCell as doubt:
        return [
            Finding(doubt.column, "units", f'column "{doubt.column}": "{doubt.cell}" {doubt.problem}', is_broken=True)
        ]


def warning_of(findings: list[Finding]) -> str | None:
    broken = [finding.message for finding in findings if finding.is_broken]
    if not broken:
        return None
    return f"the scores are likely to be wrong: in recent rows, {listed(broken, MOST_NAMED)}"
