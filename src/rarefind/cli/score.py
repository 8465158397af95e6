"""`rarefind score`"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rarefind.cli import cluster, options, outputs
from rarefind.cli.console import print_notes, printable, progress_bars, stderr, warnings_as_notes
from rarefind.cli.projects import check_place, command_line
from rarefind.cli.score_inputs import Inputs, history_of, inputs_of, only_history
from rarefind.cli.score_output import OutputFormat, ScoreOutput, output_format
from rarefind.cli.train import AlertRate
from rarefind.errors import InputError
from rarefind.files import is_stream
from rarefind.reading.address import as_location

if TYPE_CHECKING:
    from rarefind.detection.fitted import Fitted

STDIN = "-"
SIGNAL_EXIT = 128  # and the signal's number, as shells have it

# An address that is given here by mistake loses its password too, before a message names it.
ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", parser=as_location, help="A file that `rarefind train` wrote.")
]
Threshold = Annotated[float | None, typer.Option(metavar="SCORE", help="Or alert above this alert_score.")]
History = Annotated[
    list[Path] | None,  # so that a second one is refused, and does not replace the first
    typer.Option(metavar="FILE", parser=as_location, help="The earlier rows, for a model trained with --entity."),
]
AllowBroken = Annotated[
    bool, typer.Option("--allow-broken", help="Go on even if a column is plainly broken, such as all empty.")
]


@options.with_table_options
def command(
    model: ModelFile,
    table: options.TableFile,
    shared: options.ReadingOptions,
    output: outputs.Output = None,
    written_as: Annotated[
        OutputFormat | None,
        typer.Option("--format", help="Of the scores.", show_default="by the output's name, or else csv"),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Put this column beside the scores. Repeatable.")
    ] = None,
    history: History = None,
    force: outputs.Force = False,
    alert_rate: AlertRate = None,
    threshold: Threshold = None,
    only_flagged: Annotated[
        bool, typer.Option("--only-flagged", help="Write only alerts, unknown rows and errors.")
    ] = False,
    allow_broken: AllowBroken = False,
    scheduler: cluster.Scheduler = None,
) -> None:
    """Give each row its class, an unknown flag and, where it is flagged, the reason.

    With - for TABLE, it reads JSON Lines, CSV or log lines from stdin, and answers them as they come.

    Example: rarefind score payments.model march.csv -o scored.csv
    """
    from rarefind.detection.fitted import SavedDetector

    keep = keep or []
    is_live = str(table) == STDIN
    written_as = output_format(output, written_as)
    if is_live:
        _check_stream(scheduler=scheduler, **shared.reading)
        outputs.check_place(output, stream=Path("/dev/stdin"), model=model, history=only_history(history))
    else:
        check_place(output, table, None, model=model, history=only_history(history))
    detector = replace(SavedDetector.load(model), allow_broken=allow_broken, **cut_parameters(alert_rate, threshold))
    id_column = detector.model_.encoder.id_column_
    outputs.check_loss(output, lambda path: outputs.scores_loss(path, id_column, *keep), force=force)
    scores = ScoreOutput(output, written_as, only_flagged=only_flagged, is_live=is_live)
    try:
        if is_live:
            _score_stream(detector, scores, keep=keep, history=history_of(history), reading=shared.reading)
        else:
            inputs = inputs_of(detector.model_, table, history, shared.reading)
            with cluster.connected(scheduler):
                _score_file(detector, inputs, scores, keep=keep)
            _suggest_labelling(table, only_history(history), scores, shared.reading)
    except BrokenPipeError:  # the reader has all that it wants; Python must not try the pipe again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def cut_parameters(alert_rate: float | None, threshold: float | None) -> dict[str, Any]:
    """Either option takes the place of what the model has for both."""
    if alert_rate is None and threshold is None:
        return {}
    return {"alert_rate": alert_rate, "threshold": threshold}


def _score_file(detector: "Fitted", inputs: Inputs, scores: ScoreOutput, *, keep: list[str]) -> None:
    from rarefind.detection.streams import score_file

    with warnings_as_notes(), scores.opened(), nullcontext() if scores.is_on_screen else progress_bars():
        for scored, notes in score_file(detector, inputs.table, keep=keep, history=inputs.history, **inputs.reading):
            print_notes(notes)
            scores.write(scored)
    stderr.print(scores.summary())


def _suggest_labelling(table: Path, history: Path | None, scores: ScoreOutput, reading: dict[str, Any]) -> None:
    """A project that is the history is where the table's labels belong."""
    from rarefind.project.store import is_project

    output = scores.path
    if not scores.n_unknown or not output or is_stream(output):
        return
    choice = [f"--{name}={value}" for name, value in reading.items() if name in ("table", "query")]
    hint = command_line("label", table, None, *choice, "--flagged", output)
    if history and is_project(history) and not is_project(table):
        label = command_line("label", history, None, "--flagged", output)
        hint = f"{command_line('add', history, None, table, *choice)} && {label}"
    stderr.print(f"To label the unknown rows: {printable(hint)}")


def _check_stream(**given: Any) -> None:
    for name in ("scheduler", "sheet", "table", "query"):
        if given.get(name) is not None:
            raise InputError(f"--{name} is for a file or a database, and not for a stream")


def _score_stream(
    detector: "Fitted", scores: ScoreOutput, *, keep: list[str], history: Any, reading: dict[str, Any]
) -> None:
    from rarefind.detection.live import LiveScorer, warm_up
    from rarefind.detection.streams import load_history
    from rarefind.reading.options import ReadOptions
    from rarefind.reading.stream.arrivals import Arrivals
    from rarefind.reading.stream.reader import read_stream
    from rarefind.reading.table import naming_damage

    read_options = ReadOptions(**reading)
    with progress_bars():
        earlier, notes = load_history(detector.model_, history, reading)
        scorer = LiveScorer(detector, keep=keep, history=earlier)
        del earlier
        warm_up(detector)
    print_notes(notes + scorer.take_notes())
    arrivals = Arrivals(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer), read_options.encoding)

    def runs() -> Iterator[bytes]:
        with naming_damage(Path("stdin")):
            yield from arrivals

    n_rows = 0
    never_filled = {field.name for field in scorer.fields.all if field.is_required and not field.is_used}
    with _ending_on_signals(arrivals.stop) as signals, scores.opened():
        for piece in read_stream(runs(), scorer.fields, detector.model_.encoder.table_names, read_options):
            n_rows -= piece.n_replaced
            scores.write(scorer.score(piece).with_row_index("row", n_rows + 1))
            n_rows += len(piece.frame)
            never_filled = {name for name in never_filled if not piece.frame[name].count()}
            print_notes(scorer.take_notes())
        if not n_rows:
            scores.write(scorer.score(scorer.fields.typed({}, 0, {})).with_row_index("row"))
    scorer.watch.judge()
    print_notes(scorer.take_notes())
    print_notes(f'no row had a cell in column "{name}"; check --keep' for name in sorted(never_filled) if n_rows)
    stderr.print(scores.summary())
    if signals:
        raise typer.Exit(SIGNAL_EXIT + signals[0])
    if scorer.watch.was_broken and not detector.allow_broken:
        raise InputError("a column was broken, as noted above; mend the stream, or accept it with --allow-broken")
    if n_rows and scores.n_errors == n_rows:
        raise InputError("no row could be scored; the column error says why")


@contextmanager
def _ending_on_signals(end: Callable[[], None]) -> Iterator[list[int]]:
    """Have Ctrl-C or a plain kill call `end`, so that the output is whole. A second one ends the process at once."""
    caught: list[int] = []

    def catch(number: int, _: object) -> None:
        caught.append(number)
        signal.signal(number, signal.SIG_DFL)
        end()

    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            handlers.callback(signal.signal, number, signal.signal(number, catch))
        yield caught
