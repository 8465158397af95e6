"""Files that come back: a filled-in sheet, older labels, or a feed of labels by id."""

from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from rarefind.errors import InputError, option
from rarefind.frames.text import as_text
from rarefind.learning.labels import read_labels
from rarefind.project.history import is_second_opinion
from rarefind.project.late import ids_start_anew, rows_by_id, rows_by_key
from rarefind.project.records import Entry
from rarefind.project.returned import Place, ReturnedSheet, read_filled_sheet
from rarefind.project.view import Answer, Orphan, ProjectView
from rarefind.wording import counted, listed, shortened

MOST_LISTED = 20  # foreign ids, which fill a few lines
ID_CHARACTERS = 64  # a SHA-256 digest


class Given(NamedTuple):
    """What a file says: by line for the open batch's rows, then for other rows, and the ids that no row has."""

    answers: dict[int, Answer]
    orphans: list[Orphan]
    foreign: list[str]


class Import(NamedTuple):
    n_labels: int
    n_changes: int
    notes: list[str]


def import_labels(
    project: ProjectView, path: Path, column: str = "label", encoding: str | None = None, *, names_batch: bool = False
) -> Import:
    """Save the labels and notes in a file as one action. Ids that no batch has are left out, and listed in a note.

    Any other line that cannot be matched to a row stops the whole import. `names_batch` says that the user chose the
    open batch, so that ids are its own even if the other batches have the same.
    """
    sheet = read_filled_sheet(project, path, column, encoding)
    if sheet.column(column) is None:
        raise InputError(f'{path} has no column "{column}"; name the one that holds the labels with {option("column")}')
    has_own_ids = sheet.is_by_id and ids_start_anew(project)
    if has_own_ids and not names_batch:
        raise InputError(
            f'the batches use the same ids in "{project.index.id_column}" for different rows, so {path} could mean any '
            f"of them; name its batch's table, with {option('project', str(project.store.path))}. Nothing was saved"
        )
    by_line, orphans, foreign = given_answers(sheet, column, looks_back=not has_own_ids)
    if not by_line and not orphans and not foreign:
        raise InputError(f'the column "{column}" of {path} is empty; fill it in and save the file first')
    known = {*project.store.offers(), *project.history.answers} if len(project.batches) > 1 else set()
    n_late = sum(orphan.batch is not None or orphan.kept.key in known for orphan in orphans)
    if not by_line and not n_late:
        example = ""
        if foreign:
            example = f' ("{shortened(foreign[0], ID_CHARACTERS)}" is not in "{project.index.id_column}")'
        raise InputError(
            f"no labelled row of {path} is in {project.name}{example}; check that the file was made from this table"
        )
    answers = _one_for_each_key(sheet, _as_asked(sheet, by_line))
    orphans = _one_for_each_orphan(sheet, orphans)
    earlier = project.answers_at([answer.row for answer in answers])
    earlier += [project.history.answers.get(orphan.kept.key) for orphan in orphans]
    given: list[Answer | Entry] = [*answers, *(orphan.entry for orphan in orphans)]
    completed = iter([_beside(answer, before) for answer, before in zip(given, earlier, strict=True)])
    answers = [answer._replace(**next(completed)) for answer in answers]
    orphans = [orphan._replace(entry=orphan.entry._replace(**next(completed))) for orphan in orphans]

    sheet.notes += _clash_notes(project, [answer.label for answer in given], earlier)
    if n_unlabelled := sum(answer.label is None for answer in answers):
        sheet.notes.append(f"kept {counted(n_unlabelled, 'note')} without a label; such a row counts as skipped")
    if n_late:
        sheet.notes.append(f"{counted(n_late, 'line')} of {path} {'is' if n_late == 1 else 'are'} about other batches")
    if len(orphans) > n_late:
        n_gone = counted(len(orphans) - n_late, "label")
        sheet.notes.append(f"kept {n_gone} whose rows are not in {project.name}; a detector does without them")
    if foreign:
        sheet.notes.append(_foreign_note(project, foreign))
    _add_second_opinions(sheet, by_line, answers, orphans)
    return Import(len(answers) + len(orphans), project.record(answers, orphans=orphans), sheet.notes)


def given_answers(sheet: ReturnedSheet, column: str, *, looks_back: bool = False) -> Given:
    """What the lines with a label or a note say. With `looks_back`, the other batches are searched for their rows."""
    cells = sheet.column(column)
    assert cells is not None
    labels, guesses = read_labels(cells, sheet.project.history.counts)
    sheet.notes += guesses
    labels = _under_present_names(sheet, labels)
    is_filled = labels.is_not_null()
    notes = sheet.column("note")
    if notes is not None and sheet.table_column_named("note") is None:
        is_filled |= notes.is_not_null()
    given = Given({}, [], [])
    if not is_filled.any():
        return given
    sheet.keep(is_filled.arg_true())
    places = sheet.match()
    if looks_back:
        places = _with_other_batches(sheet, places)
    lines = zip(places, labels.filter(is_filled), _notes(sheet, places), sheet.authors(), sheet.ids(), strict=True)
    for line, (place, label, note, author, id) in enumerate(lines):
        if place is None:
            given.foreign.append(id or "")
        elif isinstance(place, Orphan):
            given.orphans.append(place._replace(entry=place.entry._replace(label=label, note=note, author=author)))
        else:
            given.answers[line] = Answer(place, label, note, author=author)
    return given


def _add_second_opinions(
    sheet: ReturnedSheet, by_line: dict[int, Answer], answers: list[Answer], orphans: list[Orphan]
) -> None:
    """Those in an export, for the rows that have no answer yet. Elsewhere they may have been settled since."""
    project = sheet.project
    orphan_of = {orphan.kept.key: orphan for orphan in orphans if orphan.kept.key not in project.history.answers}
    keys = sheet.keys()
    for line, opinions in enumerate(sheet.second_opinions()):
        for author, name in opinions.items():
            label = name and (project.history.present_name(name) or name)
            if line in by_line and project.answer_at(by_line[line].row) is None:
                answers.append(Answer(by_line[line].row, label, author=author))
            elif keys is not None and (orphan := orphan_of.get(keys[line])):
                orphans.append(orphan._replace(entry=orphan.entry._replace(label=label, note=None, author=author)))


def _under_present_names(sheet: ReturnedSheet, labels: pl.Series) -> pl.Series:
    """A sheet may have been out while a class was renamed, and would otherwise split that class in two."""
    history = sheet.project.history
    renamed = {}
    for name in labels.drop_nulls().unique(maintain_order=True):
        if history.find_class(name) is None and (present := history.present_name(name)):
            renamed[name] = present
            sheet.notes.append(
                f'took "{name}" for "{present}", as it has been renamed; '
                "to make it a class again, first give it to one row with `rarefind tell`"
            )
    return labels.replace(renamed) if renamed else labels


def _with_other_batches(sheet: ReturnedSheet, places: list[Place]) -> list[Place]:
    project = sheet.project
    if sheet.is_by_id:
        names = [id if place is None else None for id, place in zip(sheet.ids(), places, strict=True)]
        found = rows_by_id(project, list(filter(None, names)))
    else:  # a sheet shows only some of a row's cells
        names = [place.kept.key if isinstance(place, Orphan) else None for place in places]
        found = rows_by_key(project, [key for key in names if key and key not in project.history.answers])
    return [found.get(name, place) for name, place in zip(names, places, strict=True)]


def _beside(answer: Answer | Entry, earlier: Entry | None) -> dict[str, Any]:
    """What the row's earlier answer changes. A note alone takes no label away, and a correction is the importer's."""
    if earlier is None or earlier.label is None:
        return {}
    if answer.label is None:
        return {"label": earlier.label}
    return {} if answer.label == earlier.label else {"author": None}


def _clash_notes(project: ProjectView, labels: list[str | None], earlier: list[Entry | None]) -> list[str]:
    pairs = zip(labels, earlier, strict=True)
    clashing = [before for label, before in pairs if before and before.label and label not in (None, before.label)]
    n_others = sum(is_second_opinion(Entry("label", author=project.author), before) for before in clashing)
    notes = []
    if n_replaced := len(clashing) - n_others:
        notes.append(f"this replaces {counted(n_replaced, 'earlier label')}; `rarefind tell --undo` takes it back")
    if n_others:
        notes.append(
            f"this disagrees with {counted(n_others, 'label')} by others; theirs count until `rarefind settle`"
        )
    return notes


def _foreign_note(project: ProjectView, ids: list[str]) -> str:
    where = project.name if len(project.batches) == 1 else "any batch"
    shown = listed((shortened(id, ID_CHARACTERS) for id in dict.fromkeys(ids)), most=MOST_LISTED)
    note = f"left out {counted(len(ids), 'line')} whose ids are not in {where}: {shown}"
    others = [batch for batch in project.batches if batch.number != project.batch.number]
    if gone := [batch.name for batch in others if batch.find_file(project.store.path) is None]:
        note += f". Of {listed(gone)}, only the rows that the project keeps could be searched"
    return note


def _one_for_each_orphan(sheet: ReturnedSheet, orphans: list[Orphan]) -> list[Orphan]:
    by_key: dict[str, Orphan] = {}
    for orphan in orphans:
        first = by_key.setdefault(orphan.kept.key, orphan).entry
        if first.label is None:
            by_key[orphan.kept.key] = orphan
        elif orphan.entry.label not in (None, first.label):
            raise InputError(
                f'{sheet.path} gives "{first.id or first.key}" both the label "{first.label}" and '
                f'"{orphan.entry.label}"; keep one. Nothing was saved'
            )
    return list(by_key.values())


def _notes(sheet: ReturnedSheet, places: list[Place]) -> list[str | None]:
    """Each line's note. If the table has a column `note` too, a cell that only repeats the table's is no note."""
    notes = sheet.column("note")
    tables = sheet.table_column_named("note")
    if notes is None or (tables and sheet.is_table_copy):
        return [None] * len(places)
    if tables is None:
        return notes.to_list()
    rows = pl.Series([place if isinstance(place, int) else None for place in places], dtype=pl.Int64)
    cells = as_text(sheet.project.frame[tables].gather(rows))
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
