"""`rarefind demo`"""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import outputs
from rarefind.cli.console import print_rows, progress_bars, stdout
from rarefind.files import atomic_writer

if TYPE_CHECKING:
    import polars as pl

N_ROWS = 20_000  # enough for the rarest fraud to have some rows, and done in seconds
N_LABELS = 40  # for each goal


def command(
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the table, without its truth, to a CSV file to try out."),
    ] = None,
    force: outputs.Force = False,
) -> None:
    """Run the whole job on a generated table of payments: discover, collect, refine, detect.

    Example: rarefind demo --save payments.csv
    """
    import numpy as np

    from rarefind.discovery.loop import Discovery
    from rarefind.discovery.simulate import answer_from
    from rarefind.payments import make_payments

    table = make_payments(N_ROWS)
    truth = table.drop_in_place("kind").to_numpy()
    if save:
        _save(table, save, force=force)
    stdout.print(f"A generated table: {N_ROWS:,} card payments with five planted kinds of fraud.")
    stdout.print("The generator answers the questions here; with your own table, you do.")

    with progress_bars():
        discovery, reasons = Discovery(table), dict[object, str]()
        for _ in range(N_LABELS):
            [row] = discovery.ask()
            reasons.setdefault(truth[row], discovery.explain(row).reason)
            discovery.tell(row, truth[row])
    found = [
        [each.label, f"{(size := (truth == each.label).sum()):,}", each.found_at, f"{(N_ROWS + 1) / (size + 1):,.0f}"]
        for each in discovery.classes
    ]
    print_rows(f"1. Discover: {N_LABELS} questions", ["kind", "rows", "found at question", "by chance"], found)
    last = discovery.classes[-1].label
    stdout.print(f'Why the first "{last}" row came up: {reasons[last]}.')

    with progress_bars():
        for goal in ("collect", "refine"):
            answer_from(discovery, truth, N_LABELS, goal=goal)
        detector = discovery.detector()
        later = make_payments(N_ROWS, random_state=1)
        later_truth = later.drop_in_place("kind").to_numpy()
        predicted = detector.predict(later)
    roles = [[each.label, each.n_labeled, "normal" if each.normal else "of interest"] for each in discovery.classes]
    print_rows(f"2. Collect and refine: {2 * N_LABELS} more questions", ["kind", "labels", "guessed role"], roles)
    results = []
    for kind in dict.fromkeys([*(each.label for each in discovery.classes), *np.unique(later_truth)]):
        actual, called = later_truth == kind, predicted == kind
        results.append([kind, *(f"{rows.sum():,}" for rows in (actual, actual & called, ~actual & called))])
    print_rows(f"3. Detect: {N_ROWS:,} new payments", ["kind", "rows", "recognised", "wrongly named so"], results)
    stdout.print(f"\nNext: rarefind label {save or 'YOUR_TABLE.csv'}")


def _save(table: "pl.DataFrame", path: Path, *, force: bool) -> None:
    from rarefind.frames.writing import write_csv

    buffer = io.BytesIO()
    write_csv(table, buffer)
    content = buffer.getvalue()

    def loss(earlier: Path) -> str | None:
        if earlier.stat().st_size == len(content) and earlier.read_bytes() == content:
            return None
        return "something other than the demo's table"

    outputs.check_place(path)
    outputs.check_loss(path, loss, force=force)
    with atomic_writer(path) as file:
        file.write(content)
