"""Labelling in the terminal, one typed line an answer."""

import secrets
from typing import TYPE_CHECKING

from rich.text import Text

from rarefind.cli.console import print_rows, printable, progress_bars, stderr, stdout
from rarefind.cli.projects import row_name
from rarefind.cli.status import print_status
from rarefind.discovery.goals import GOALS
from rarefind.errors import InputError
from rarefind.wording import shortened

if TYPE_CHECKING:
    from rarefind.discovery.terms import TextFinding
    from rarefind.project.view import ProjectView

FIRST_COLUMNS = 10  # with the classes and the prompt, they fit 24 lines
CELL_CHARACTERS = 60  # a line or two; /all shows the whole cell
TEXT_CHARACTERS = 600  # of a text in use, which gets the whole width
MARK_STYLES = {"term": "bold reverse", "slot": "underline", None: ""}
PLAIN_GOALS = [name for name in GOALS if name not in ("collect", "unknown")]  # those take /more and --flagged
HELP = f"""\
Type a class's key or name, or the name of a new class. Or:
  /skip  /undo  /note TEXT  /all (every column, whole)  /row N (open a row)  /new [NAME]  /settle CLASS
  /{"  /".join(PLAIN_GOALS)}  /more [CLASS]
  /rename OLD = NEW (merges if NEW exists)  /normal CLASS  /interest CLASS  /status  /quit"""


class Terminal:
    def __init__(self, project: "ProjectView", goal: str = "auto") -> None:
        self._project = project
        self._holder = f"terminal {secrets.token_hex(4)}"
        self._goal = goal
        self._like: str | None = None
        self._advised: tuple[str, object] | None = None  # the goal and the class of the advice last shown
        self._row: int | None = None  # the row on the screen; none until the next question is asked
        self._notes: dict[int, str] = {}  # by row, until its answer is saved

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
        """Show the next row. A goal that has nothing to ask gives way to the advice, and that to discovery."""
        try:
            with progress_bars():
                rows = self._project.ask(1, self._goal, self._like, holder=self._holder)
        except InputError as error:
            if self._goal == "discover":
                raise
            stderr.print(f"error: {printable(error)}")
            rows = []
        if rows:
            self._advise()
            self._show(rows[0])
            return True
        if self._goal == "discover":
            return False
        if self._goal == "auto":
            self._aim("discover")
        else:
            stdout.print("Back to following the advice.")
            self._aim("auto")
        return self._ask()

    def _advise(self) -> None:
        """Show the advice whenever it turns to something else."""
        advice = self._project.discovery.advice()
        if self._advised == (advice.goal, advice.like):
            return
        self._advised = (advice.goal, advice.like)
        stdout.print(printable(advice.sentence), style="bold", soft_wrap=True)
        if advice.goal == "train":
            stdout.print("Type /quit, and run `rarefind train`.")
        elif self._goal not in ("auto", advice.goal):
            stdout.print("/auto follows this advice.")

    def _act(self, row: int, typed: str) -> None:
        if typed and not typed.startswith("/"):
            self._answer(row, self._class_for(typed))
            return
        project = self._project
        command, _, rest = typed[1:].partition(" ")
        rest = rest.strip()
        match command.lower():
            case "skip" | "s":
                self._answer(row, None)
            case "new":
                self._answer(row, rest or self._suggested_name(row) or "")
            case "settle":
                project.settle(row, self._class_for(rest), holder=self._holder)
                stdout.print(f"Row {row + 1:,} is settled.")
                self._row = None
            case "note":
                self._notes[row] = rest
                stdout.print("The note will be saved with this row's answer.")
            case "undo" | "u":
                self._undo(row)
            case "all":
                self._show(row, is_whole=True)
            case "row" if rest.replace(",", "").isdecimal():
                self._show(project.checked_row(int(rest.replace(",", "")) - 1))
            case goal if goal in PLAIN_GOALS:
                self._aim(goal)
            case "more":
                self._collect(rest)
            case "rename" if "=" in rest:
                self._rename(rest)
            case "normal" | "interest" as role:
                project.mark(self._class_for(rest), normal=role == "normal", holder=self._holder)
                print_status(project)
            case "status":
                print_status(project)
            case _:
                stdout.print(HELP, soft_wrap=True)

    def _undo(self, row: int) -> None:
        from rarefind.project.history import describe

        undone = self._project.undo(holder=self._holder)
        stdout.print(printable(f"Undone: {describe(undone)}"), soft_wrap=True)
        back = self._project.row_of(undone[0]) if len(undone) == 1 else None
        if back is None:
            self._show(row)
            return
        self._show(back)
        if undone[0].note and self._project.answer_at(back) is None:
            self._notes[back] = undone[0].note
            stdout.print("Its note will be saved with the new answer.")

    def _collect(self, typed: str) -> None:
        """More of the class that was typed, or else of the one given last."""
        history = self._project.history
        if typed:
            label = self._class_for(typed)
        else:
            label = next((answer.label for answer in history.latest_answers() if answer.label), "")
        self._aim("collect", history.known_class(label))

    def _rename(self, typed: str) -> None:
        separator = " = " if " = " in typed else "="  # a name may hold "=" itself
        old, _, new = typed.partition(separator)
        is_collected = self._project.history.find_class(old) == self._like
        new = self._project.rename(old, new, holder=self._holder)
        if is_collected:
            self._like = new
        self._show_classes()

    def _aim(self, goal: str, like: str | None = None) -> None:
        self._goal = goal
        self._like = like
        self._advised = None
        self._row = None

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
        from rarefind.project.view import Answer

        is_new = label is not None and not self._project.history.find_class(label)
        self._project.record([Answer(row, label, self._notes.get(row))], holder=self._holder)
        self._notes.pop(row, None)
        said = "skipped" if label is None else f'saved as "{label}"'
        answer = self._project.answer_at(row)
        if found := self._project.disagreement_at(row):
            said = f"is {found.opinions}; the first holds until /row {row + 1} and /settle CLASS"
        elif label is None and answer and answer.label:
            said = f'keeps the label "{answer.label}" that {answer.author} gave it'
        elif is_new:
            said += ", a new class"
        stdout.print(printable(f"Row {row + 1:,} {said}."), soft_wrap=True)
        self._row = None

    def _show(self, row: int, *, is_whole: bool = False) -> None:
        from rarefind.project.cells import cell_texts

        project = self._project
        self._row = row
        explanation = project.discovery.explain(row)
        telling = [finding.column for finding in explanation.columns]
        names = [name for name in dict.fromkeys([*telling, *project.frame.columns]) if name != project.index.id_column]
        texts = {finding.column for finding in explanation.texts}
        names = [name for name in names if name not in texts]
        shown = names if is_whole else names[:FIRST_COLUMNS]
        rows = [row]
        header = ["column", "this row"]
        if explanation.closest_row is not None:
            rows.append(explanation.closest_row)
            header.append(f"closest label: {explanation.closest_label}")
        lines = [
            [name, *(_cell(text, is_whole=is_whole) for text in cell_texts(project, rows, name))] for name in shown
        ]
        print_rows(f"Row {row_name(project, row)}: {explanation.reason}", header, lines)
        for finding in explanation.texts:
            self._show_text(row, finding, is_whole=is_whole)
        if len(shown) < len(names):
            stdout.print(f"/all shows {len(names) - len(shown):,} more columns")
        if found := project.disagreement_at(row):
            stdout.print(printable(f"It is {found.opinions}; /settle CLASS decides."), soft_wrap=True)
        elif answer := project.answer_at(row):
            stdout.print(printable(f'It is labelled "{answer.label}".' if answer.label else "It was skipped."))
        elif suggested := project.suggestion(row):
            stdout.print(printable(f'The detector says "{suggested}".'), soft_wrap=True)
        self._show_classes()
        if name := self._suggested_name(row):
            stdout.print(printable(f'/new makes a class with the suggested name "{name}"'), soft_wrap=True)

    def _show_text(self, row: int, finding: "TextFinding", *, is_whole: bool) -> None:
        from rarefind.project.cells import cell_texts
        from rarefind.report.marking import marked_parts

        text = cell_texts(self._project, [row], finding.column)[0] or ""
        line = Text(f"{printable(finding.column)}: ")
        for part in marked_parts(text if is_whole else shortened(text, TEXT_CHARACTERS), finding):
            line.append(printable(part.text), MARK_STYLES[part.mark])
        stdout.print(line, soft_wrap=True)

    def _suggested_name(self, row: int) -> str | None:
        from rarefind.discovery.terms import suggested_name

        discovery = self._project.discovery
        return suggested_name(discovery.pool, row, discovery.labels)

    def _show_classes(self) -> None:
        history = self._project.history
        choices = []
        for name in history.counts:
            key = history.shortcuts.get(name)
            choices.append(f"[{key}] {name}" if key else name)
        if choices:
            stdout.print(printable("   ".join(choices)), soft_wrap=True)


def _cell(text: str | None, *, is_whole: bool) -> str:
    if text is None:
        return "(empty)"
    return text if is_whole else shortened(text, CELL_CHARACTERS)
