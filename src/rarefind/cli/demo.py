"""`rarefind demo`"""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import outputs
from rarefind.cli.console import print_rows, progress_bars, stdout
from rarefind.files import atomic_writer

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from rarefind.detection.detector import RareDetector
    from rarefind.discovery.loop import Discovery

N_ROWS = 20_000  # enough for the rarest fraud to have some rows, and done in seconds
N_LABELS = 40  # for each goal but verify
N_VERIFIED = 50


def command(
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the table, without its truth, to a CSV file to try out."),
    ] = None,
    force: outputs.Force = False,
) -> None:
    """Run the whole job on a generated table of payments: discover, collect, refine, verify, detect.

    Example: rarefind demo --save payments.csv
    """
    from rarefind.discovery.loop import Discovery
    from rarefind.payments import make_payments

    table = make_payments(N_ROWS)
    truth = table.drop_in_place("kind").to_numpy()
    if save:
        _save(table, save, force=force)
    stdout.print(f"A generated table: {N_ROWS:,} card payments with five planted kinds of fraud.")
    stdout.print("The generator answers the questions here; with your own table, you do.")
    with progress_bars():
        discovery = Discovery(table)
    _discover(discovery, truth)
    _collect_and_refine(discovery, truth)
    detector = _verify(discovery, truth)
    _detect(discovery, detector, make_payments(N_ROWS, random_state=1))
    stdout.print(f"\nNext: rarefind label {save or 'YOUR_TABLE.csv'}")


def _discover(discovery: "Discovery", truth: "np.ndarray") -> None:
    first_reasons: dict[object, str] = {}
    with progress_bars():
        for _ in range(N_LABELS):
            [row] = discovery.ask()
            first_reasons.setdefault(truth[row], discovery.explain(row).reason)
            discovery.tell(row, truth[row])
    lines = []
    for found in discovery.classes:
        size = (truth == found.label).sum()
        by_chance = (N_ROWS + 1) / (size + 1)  # the expected place of the class's first row in a random order
        lines.append([found.label, f"{size:,}", found.found_at, f"{by_chance:,.0f}"])
    print_rows(f"1. Discover: {N_LABELS} questions", ["kind", "rows", "found at question", "by chance"], lines)
    last = discovery.classes[-1].label
    stdout.print(f'Why the first "{last}" row came up: {first_reasons[last]}.')


def _collect_and_refine(discovery: "Discovery", truth: "np.ndarray") -> None:
    from rarefind.discovery.simulate import answer_from

    with progress_bars():
        for goal in ("collect", "refine"):
            answer_from(discovery, truth, N_LABELS, goal=goal)
    lines = [[each.label, each.n_labeled, "normal" if each.normal else "of interest"] for each in discovery.classes]
    print_rows(f"2. Collect and refine: {2 * N_LABELS} more questions", ["kind", "labels", "guessed role"], lines)


def _verify(discovery: "Discovery", truth: "np.ndarray") -> "RareDetector":
    from rarefind.detection.quality_text import summary
    from rarefind.project.summary import size_range

    with progress_bars():
        for row in discovery.ask(N_VERIFIED, goal="verify"):
            discovery.tell(row, truth[row])
        detector = discovery.detector()
    lines = [[each.label, size_range(each), f"{(truth == each.label).sum():,}"] for each in discovery.classes]
    print_rows(f"3. Verify: {N_VERIFIED} more questions", ["kind", "rows, 90% range", "true rows"], lines)
    stdout.print(summary(detector.quality_), soft_wrap=True)
    return detector


def _detect(discovery: "Discovery", detector: "RareDetector", later: "pl.DataFrame") -> None:
    truth = later["kind"].to_numpy()
    with progress_bars():
        predicted = detector.predict(later.drop("kind"))
    found_kinds = [each.label for each in discovery.classes]
    lines = []
    for kind in dict.fromkeys([*found_kinds, *sorted(set(truth))]):
        is_kind = truth == kind
        is_called = predicted == kind
        counts = [is_kind.sum(), (is_kind & is_called).sum(), (~is_kind & is_called).sum()]
        lines.append([kind, *(f"{count:,}" for count in counts)])
    print_rows(f"4. Detect: {N_ROWS:,} new payments", ["kind", "rows", "recognised", "wrongly named so"], lines)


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
