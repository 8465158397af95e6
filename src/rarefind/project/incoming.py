"""Files that come back: a filled-in sheet, older labels, or the output of `score`."""

from pathlib import Path
from typing import NamedTuple

from rarefind.errors import InputError, option
from rarefind.frames.text import as_text
from rarefind.learning.labels import read_labels
from rarefind.project.returned import ReturnedSheet, read_filled_sheet
from rarefind.project.view import Answer, Orphan, ProjectView
from rarefind.wording import counted


class Import(NamedTuple):
    n_labels: int
    n_changes: int
    notes: list[str]


def import_labels(project: ProjectView, path: Path, column: str = "label", encoding: str | None = None) -> Import:
    """Save the labels and notes in a file as one action, or none of them if any cannot be matched to a row."""
    sheet = read_filled_sheet(project, path, column, encoding)
    if sheet.column(column) is None:
        raise InputError(f'{path} has no column "{column}"; name the one that holds the labels with {option("column")}')
    by_line, orphans = given_answers(sheet, column)
    if not by_line and not orphans:
        raise InputError(f'the column "{column}" of {path} is empty; fill it in and save the file first')
    if not by_line:
        raise InputError(
            f"no labelled row of {path} is in {project.name}; check that the file was made from this table"
        )
    answers = _one_for_each_key(sheet, _as_asked(sheet, by_line))
    n_replaced = 0
    for position, earlier in enumerate(project.answers_at([answer.row for answer in answers])):
        if earlier is None or earlier.label is None:
            continue
        if answers[position].label is None:  # a note alone takes no label away
            answers[position] = answers[position]._replace(label=earlier.label)
        elif answers[position].label != earlier.label:
            n_replaced += 1
    if n_replaced:
        sheet.notes.append(
            f"this replaces {counted(n_replaced, 'earlier label')}; `rarefind tell --undo` takes it back"
        )
    if n_unlabelled := sum(answer.label is None for answer in answers):
        sheet.notes.append(f"kept {counted(n_unlabelled, 'note')} without a label; such a row counts as skipped")
    if orphans:
        sheet.notes.append(f"kept {counted(len(orphans), 'label')} whose rows are not in {project.name}")
    return Import(len(answers) + len(orphans), project.record(answers, orphans=orphans), sheet.notes)


def given_answers(sheet: ReturnedSheet, column: str) -> tuple[dict[int, Answer], list[Orphan]]:
    """What the lines with a label or a note say: by line for rows of the table, and then for rows that it lacks."""
    cells = sheet.column(column)
    assert cells is not None
    labels, guesses = read_labels(cells, sheet.project.history.counts)
    sheet.notes += guesses
    is_filled = labels.is_not_null()
    notes = sheet.column("note")
    if notes is not None and sheet.table_column_named("note") is None:
        is_filled |= notes.is_not_null()
    if not is_filled.any():
        return {}, []
    sheet.keep(is_filled.arg_true())
    places = sheet.match()
    answers = {}
    orphans = []
    given = zip(places, labels.filter(is_filled), _notes(sheet, places), strict=True)
    for line, (place, label, note) in enumerate(given):
        if isinstance(place, Orphan):
            orphans.append(place._replace(entry=place.entry._replace(label=label, note=note)))
        else:
            answers[line] = Answer(place, label, note)
    return answers, orphans


def _notes(sheet: ReturnedSheet, places: list[int | Orphan]) -> list[str | None]:
    """Each line's note. If the table has a column `note` too, a cell that only repeats the table's is no note."""
    notes = sheet.column("note")
    tables = sheet.table_column_named("note")
    if notes is None or (tables and sheet.is_table_copy):
        return [None] * len(places)
    if tables is None:
        return notes.to_list()
    cells = as_text(sheet.project.frame[tables].gather([place for place in places if isinstance(place, int)]))
    return [None if note == cell else note for note, cell in zip(notes, cells, strict=True)]


def _as_asked(sheet: ReturnedSheet, answers: dict[int, Answer]) -> dict[int, Answer]:
    """The answers to open questions first, in the order asked, however the sheet was sorted; then the others.

    A question is found by the sheet's key, which is no longer the row's if the table's columns have changed since.
    """
    keys = sheet.keys()
    if keys is None or not sheet.has_keys:
        return answers
    line_of = {keys[line]: line for line in reversed(answers)}
    asked = {}
    for key, offer in sheet.project.store.offers().items():
        if key in line_of:
            asked[line_of[key]] = answers[line_of[key]]._replace(offer=offer)
    return asked | {line: answer for line, answer in answers.items() if line not in asked}


def _one_for_each_key(sheet: ReturnedSheet, answers: dict[int, Answer]) -> list[Answer]:
    first_lines: dict[str, int] = {}
    n_clashes = 0
    keys = sheet.project.index.keys([answer.row for answer in answers.values()])
    for key, (line, answer) in zip(keys, answers.items(), strict=True):
        first = answers[first_lines.setdefault(key, line)]
        if first.label is None:
            first_lines[key] = line
        if first.label is None or answer.label in (None, first.label):
            continue
        if first.row == answer.row and not sheet.is_table_copy:
            raise InputError(
                f'{sheet.place(line)} gives row {answer.row + 1:,} the label "{answer.label}", and '
                f'{sheet.place(first_lines[key])} gives it "{first.label}"; keep one. Nothing was saved'
            )
        n_clashes += 1
    if n_clashes:
        sheet.notes.append(
            f"identical rows share the first one's label, which leaves out {counted(n_clashes, 'label')}"
        )
    return [answers[line] for line in first_lines.values()]
