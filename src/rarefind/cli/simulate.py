"""`rarefind simulate`"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import cluster, options, outputs
from rarefind.cli.console import (
    print_notes,
    print_roles,
    print_rows,
    printable,
    progress_bars,
    stderr,
    warnings_as_notes,
)
from rarefind.discovery.strategies import DEFAULT_STRATEGIES

if TYPE_CHECKING:
    from rarefind.discovery.simulate import Simulation


@options.with_table_options
def command(
    table: options.TableFile,
    shared: options.TableOptions,
    truth: Annotated[str, typer.Option(metavar="COL", help="The column with the classes. Strategies never see it.")],
    strategy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="auto, seder, kernel, nndm, interleave, farthest or random. Repeatable.",
            show_default=", ".join(DEFAULT_STRATEGIES),
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of each strategy that draws at random.")] = 5,
    budget: Annotated[int, typer.Option(min=1, metavar="N", help="The most labels that a run may use.")] = 1000,
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Questions asked at a time.")] = 1,
    plot: Annotated[Path, typer.Option(metavar="FILE", help="Where to draw the curves.")] = Path("discovery.png"),
    force: outputs.Force = False,
    scheduler: cluster.Scheduler = None,
) -> None:
    """Count the labels that each strategy needs on a table whose classes are known.

    Example: rarefind simulate attacks.csv --truth label --strategy auto --strategy seder
    """
    from rarefind.discovery.simulate import simulate
    from rarefind.report.curves import PICTURE_MARK, discovery_curves, picture_format, save_figure

    picture_format(plot)
    outputs.check_place(plot, table=table)
    outputs.check_loss(plot, outputs.unless_marked(PICTURE_MARK.encode(), "discovery curves"), force=force)
    choices = options.given(strategies=strategy, **shared.roles)
    with warnings_as_notes(), progress_bars(), cluster.connected(scheduler):
        frame, notes = shared.load(table, truth)
        simulation = simulate(frame, truth, seeds=seeds, budget=budget, batch=batch, **choices)
    print_notes(notes)
    print_roles(len(frame), simulation.columns)
    print_simulation(simulation)
    curves: dict[str, list] = {}
    for run in simulation.runs:
        curves.setdefault(run.strategy, []).append(run.found_at.values())
    n_labels = max(run.n_asked for run in simulation.runs)
    save_figure(discovery_curves(curves, n_labels, len(simulation.class_sizes)), plot)
    stderr.print(f"The discovery curves are in {printable(plot)}")


def print_simulation(simulation: "Simulation") -> None:
    asked = {run.strategy: run.n_asked for run in sorted(simulation.runs, key=lambda run: run.n_asked)}
    names = list(dict.fromkeys(run.strategy for run in simulation.runs))

    def needed(label: str | int | None) -> list[str]:
        cells = []
        for name in names:
            count = simulation.labels_to_find(name, label)
            cells.append(f"{count:,.0f}" if math.isfinite(count) else f">{asked[name]:,}")
        return cells

    rows = [[label, f"{size:,}", *needed(label)] for label, size in simulation.class_sizes.items()]
    total = ["all classes", f"{sum(simulation.class_sizes.values()):,}", *needed(None)]
    title = "Labels until each class was found"
    if len(simulation.runs) > len(names):
        title += " (median over seeds)"
    print_rows(title, ["class", "rows", *names], rows, total)
