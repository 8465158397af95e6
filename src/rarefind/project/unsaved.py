"""What would be lost with a sheet or an export."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from rarefind.errors import InputError
from rarefind.frames.convert import plain_name
from rarefind.learning.labels import ClassNames
from rarefind.project.history import History
from rarefind.project.incoming import given_answers
from rarefind.project.returned import ReturnedSheet, read_filled_sheet
from rarefind.project.store import TIME_FORMAT, Entry
from rarefind.project.view import ProjectView
from rarefind.wording import counted, listed


def unsaved_work(project: ProjectView, path: Path) -> str | None:
    """What the file holds that the project lacks, in words that can follow "holds"; `None` if it is safe to lose.

    Only a sheet or an export of this table can be safe. A file that cannot be read is never taken for empty.
    """
    try:
        sheet = read_filled_sheet(project, path, "label")
        if not _is_sheet(sheet):
            return "something other than a sheet or an export of this table"
        added = [f'"{name}"' for name in sheet.other_columns() if sheet.frame[name].count()]
        if added:
            return f"columns that neither the table nor the project has: {listed(added)}"
        answers, orphans, _ = given_answers(sheet, "label")
    except InputError as error:
        return f"something that cannot be checked against the project ({error})"
    saved = project.answers_at([answer.row for answer in answers.values()])
    saved += [project.history.answers.get(orphan.kept.key) for orphan in orphans]
    given = [(answer.label, answer.note) for answer in answers.values()]
    given += [(orphan.entry.label, orphan.entry.note) for orphan in orphans]
    past = _Past(project.history, datetime.fromtimestamp(path.stat().st_mtime, UTC).strftime(TIME_FORMAT))
    lacking: Counter[str] = Counter()
    for (label, note), answer in zip(given, saved, strict=True):
        if label is not None and (answer is None or answer.label is None):
            lacking["label"] += 1
        elif label is not None and answer and label != answer.label and not past.had_label(answer, label):
            lacking["correction"] += 1
        if note is not None and not (answer and past.had_note(answer, note)):
            lacking["note"] += 1
    if not lacking:
        return None
    parts = [counted(n, what) for what, n in lacking.items()]
    return f"{' and '.join(parts)} that {'is' if lacking.total() == 1 else 'are'} not saved yet"


def _is_sheet(sheet: ReturnedSheet) -> bool:
    names = [plain_name(name) for name in sheet.frame.columns]
    if "label" not in names:
        return False
    if sheet.has_keys or ("key" in names and sheet.frame.is_empty()):
        return True
    return sheet.is_table_copy and names[0] == "row"


class _Past:
    """What the project said before it was changed. A file that is older than such a change is stale, not corrected."""

    def __init__(self, history: History, file_time: str) -> None:
        self._entries: dict[str | None, list[Entry]] = {}
        self._file_time = file_time
        self._renames = []
        for entries in history.actions.values():
            for entry in entries:
                self._entries.setdefault(entry.key, []).append(entry)
                if entry.kind == "rename" and entry.time >= file_time:
                    self._renames.append(entry)

    def had_label(self, answer: Entry, label: str) -> bool:
        for rename in self._renames:
            if ClassNames([rename.label or ""]).find(label):
                label = rename.value or ""
        earlier = ClassNames(entry.label for entry in self._replaced(answer) if entry.label)
        return label == answer.label or earlier.find(label) is not None

    def had_note(self, answer: Entry, note: str) -> bool:
        return any((entry.note or "").split() == note.split() for entry in [answer, *self._replaced(answer)])

    def _replaced(self, answer: Entry) -> list[Entry]:
        """The row's earlier answers, if the present one is newer than the file."""
        if answer.time < self._file_time:
            return []
        return [entry for key in {answer.key, answer.value or answer.key} for entry in self._entries.get(key, [])]
