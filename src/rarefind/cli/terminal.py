"""Labelling in the terminal, one typed line an answer."""

from typing import TYPE_CHECKING

from rarefind.cli.console import print_rows, printable, progress_bars, stderr, stdout
from rarefind.cli.status import print_status
from rarefind.errors import InputError

if TYPE_CHECKING:
    from rarefind.project.session import Project

FIRST_COLUMNS = 10
CELL_CHARACTERS = 60
HELP = """\
Type a class's key or name, or the name of a new class. Or:
  /skip  /undo  /note TEXT  /all (every column)  /row N (open a row)  /new NAME
  /discover  /more [CLASS]  /refine  /audit
  /rename OLD = NEW (merges if NEW exists)  /normal CLASS  /interest CLASS  /status  /quit"""


class Terminal:
    def __init__(self, project: "Project", goal: str = "discover") -> None:
        self._project, self._goal = project, goal
        self._like: str | None = None
        self._row: int | None = None  # the row on the screen; none until the next question is asked
        self._note: str | None = None

    def run(self) -> None:
        """Ask until /quit, the end of the input or the end of the table."""
        stdout.print(HELP, soft_wrap=True)
        while self._row is not None or self._ask():
            try:
                typed = input("label> ").strip()
            except EOFError:
                stdout.print()
                return
            except UnicodeError:
                stderr.print("error: that line was not text; set your terminal to UTF-8")
                continue
            if typed.lower() in ("/quit", "/q"):
                return
            try:
                self._project.refresh()
                self._act(self._row or 0, typed)
            except InputError as error:
                stderr.print(f"error: {printable(error)}")
        stdout.print("No row is left to label.")

    def _ask(self) -> bool:
        """Show the next row. A goal that has nothing to ask gives way to discovery."""
        try:
            with progress_bars():
                rows = self._project.ask(1, self._goal, self._like)
        except InputError as error:
            if self._goal == "discover":
                raise
            stderr.print(f"error: {printable(error)}")
            rows = []
        if rows:
            self._show(rows[0])
        elif self._goal != "discover":
            stdout.print("Back to looking for new classes.")
            self._aim("discover")
            return self._ask()
        return bool(rows)

    def _act(self, row: int, typed: str) -> None:
        from rarefind.project.history import describe

        project = self._project
        if not typed.startswith("/"):
            return self._answer(row, self._class_for(typed)) if typed else stdout.print(HELP, soft_wrap=True)
        command, _, rest = (part.strip() for part in typed[1:].partition(" "))
        match command.lower():
            case "skip" | "s":
                self._answer(row, None)
            case "new":
                self._answer(row, rest)
            case "note":
                self._note = rest
                stdout.print("The note will be saved with this row's answer.")
            case "undo" | "u":
                undone = project.undo()
                stdout.print(printable(f"Undone: {describe(undone)}"), soft_wrap=True)
                back = project.row_of(undone[0]) if len(undone) == 1 else None
                self._show(row if back is None else back)
            case "all":
                self._show(row, project.frame.width)
            case "row" if rest.replace(",", "").isdecimal():
                self._show(project.checked_row(int(rest.replace(",", "")) - 1))
            case "discover" | "refine" | "audit" as goal:
                self._aim(goal)
            case "more":
                latest = next((answer.label for answer in project.history.latest_answers() if answer.label), "")
                self._aim("collect", project.history.known_class(self._class_for(rest) if rest else latest))
            case "rename" if "=" in rest:
                old, _, new = rest.partition(" = " if " = " in rest else "=")
                is_collected = project.history.find_class(old) == self._like
                new = project.rename(old, new)
                self._like = new if is_collected else self._like
                self._show_classes()
            case "normal" | "interest" as role:
                project.mark(self._class_for(rest), normal=role == "normal")
                print_status(project)
            case "status":
                print_status(project)
            case _:
                stdout.print(HELP, soft_wrap=True)
        return None

    def _aim(self, goal: str, like: str | None = None) -> None:
        self._goal, self._like, self._row = goal, like, None

    def _class_for(self, typed: str) -> str:
        """A name wins over a key. A number that is neither is a slip, unless the classes are named by numbers."""
        history = self._project.history
        by_key = {key: label for label, key in history.shortcuts.items()}
        if label := history.find_class(typed) or by_key.get(typed):
            return label
        if typed.isdecimal() and not all(label.isdecimal() for label in history.counts):
            raise InputError(f"no class has the key {typed}; for a class of that name, type /new {typed}")
        return typed

    def _answer(self, row: int, label: str | None) -> None:
        from rarefind.project.session import Answer

        is_new = label is not None and not self._project.history.find_class(label)
        self._project.record([Answer(row, label, self._note)])
        said = "skipped" if label is None else f'saved as "{label}"' + ", a new class" * is_new
        stdout.print(printable(f"Row {row + 1:,} {said}."), soft_wrap=True)
        self._row = None

    def _show(self, row: int, n_columns: int = FIRST_COLUMNS) -> None:
        from rarefind.report.cells import shown_rows
        from rarefind.wording import shortened

        project = self._project
        self._row, self._note = row, self._note if row == self._row else None
        explanation, answer, [id] = project.discovery.explain(row), project.answer_at(row), project.index.ids([row])
        names = [*dict.fromkeys([*(finding.column for finding in explanation.columns), *project.frame.columns])]
        names = [name for name in names if name != project.index.id_column]
        rows, header = [row], ["column", "this row"]
        if explanation.closest_row is not None:
            rows.append(explanation.closest_row)
            header.append(f"closest label: {explanation.closest_label}")
        lines = [
            [name, *("(empty)" if cell is None else shortened(cell, CELL_CHARACTERS) for cell in cells)]
            for name, cells in shown_rows(project.frame, rows, names[:n_columns]).items()
        ]
        title = f"Row {row + 1:,}" + f" ({project.index.id_column} {id})" * (id is not None)
        print_rows(f"{title}: {explanation.reason}", header, lines)
        if len(names) > n_columns:
            stdout.print(f"/all shows {len(names) - n_columns:,} more columns")
        if answer:
            stdout.print(printable(f'It is labelled "{answer.label}".' if answer.label else "It was skipped."))
        self._show_classes()

    def _show_classes(self) -> None:
        history = self._project.history
        if history.counts:
            listed = (f"[{key}] {name}" if (key := history.shortcuts.get(name)) else name for name in history.counts)
            stdout.print(printable("   ".join(listed)), soft_wrap=True)
