"""`rarefind score`"""

import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import cluster, options, outputs
from rarefind.cli.console import print_notes, printable, progress_bars, stderr
from rarefind.cli.projects import check_place
from rarefind.cli.train import AlertRate
from rarefind.files import atomic_writer, is_stream
from rarefind.reading.address import as_location

if TYPE_CHECKING:
    import polars as pl

DECIMALS = 6  # about the precision of the float32 features

# An address that is given here by mistake loses its password too, before a message names it.
ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", parser=as_location, help="A file that `rarefind train` wrote.")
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
    force: outputs.Force = False,
    alert_rate: AlertRate = None,
    threshold: Annotated[float | None, typer.Option(metavar="SCORE", help="Or alert above this alert_score.")] = None,
    only_flagged: Annotated[bool, typer.Option("--only-flagged", help="Write only alerts and unknown rows.")] = False,
    allow_broken: AllowBroken = False,
    scheduler: cluster.Scheduler = None,
) -> None:
    """Give each row its class, an unknown flag and, where it is flagged, the reason, as CSV.

    Example: rarefind score payments.model march.csv -o scored.csv
    """
    import polars as pl

    from rarefind.detection.detector import load
    from rarefind.detection.streams import score_file
    from rarefind.frames.writing import write_csv
    from rarefind.wording import counted

    outputs.check_csv_name(output)
    check_place(output, table, None, model=model)
    detector = load(model).set_params(allow_broken=allow_broken)
    id_column = detector.model_.encoder.id_column_
    outputs.check_loss(output, lambda path: outputs.scores_loss(path, id_column), force=force)
    if alert_rate is not None or threshold is not None:
        detector.set_params(alert_rate=alert_rate, threshold=threshold)
    n_rows = n_alerts = n_unknown = 0
    on_screen = not output and sys.stdout.isatty()
    with (
        cluster.connected(scheduler),
        atomic_writer(output) if output else nullcontext(sys.stdout.buffer) as file,
        nullcontext() if on_screen else progress_bars(),
    ):
        for batch, (scored, notes) in enumerate(score_file(detector, table, **shared.reading)):
            print_notes(notes)
            n_rows += len(scored)
            n_alerts += int(scored["alert"].sum())
            n_unknown += int(scored["unknown"].sum())
            if only_flagged:
                scored = scored.filter(pl.col("alert") | pl.col("unknown"))
            scored = scored.with_columns(pl.col("probability", "alert_score", "novelty").round(DECIMALS))
            write_csv(_printable(scored) if on_screen else scored, file, header=batch == 0)
        file.flush()
    stderr.print(f"{counted(n_rows, 'row')}: {counted(n_alerts, 'alert')}, {n_unknown:,} unknown")
    if n_unknown and output and not is_stream(output):
        choice = [f"--{name}={value}" for name, value in shared.reading.items() if name in ("table", "query")]
        hint = shlex.join(["rarefind", "label", str(table), *choice, "--flagged", str(output)])
        stderr.print(f"To label the unknown rows: {printable(hint)}")


def _printable(scored: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    return scored.with_columns(pl.col(pl.String).map_elements(printable, pl.String)).rename(printable)
