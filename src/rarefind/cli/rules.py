"""`rarefind rules`"""

import sys
from typing import Annotated

import typer

from rarefind.cli import options
from rarefind.cli.console import print_notes, printable, progress_bars, stderr, warnings_as_notes
from rarefind.cli.score import AllowBroken, History, ModelFile, Threshold, cut_parameters
from rarefind.cli.score_inputs import inputs_of
from rarefind.cli.train import AlertRate

Dialect = Annotated[
    str | None,
    typer.Option(
        "--sql",
        metavar="DIALECT",
        help="Write only an SQL expression, for duckdb, postgresql, sqlite, spark, bigquery or snowflake.",
    ),
]


@options.with_table_options
def command(
    model: ModelFile,
    table: options.TableFile,
    shared: options.ReadingOptions,
    sql: Dialect = None,
    alert_rate: AlertRate = None,
    threshold: Threshold = None,
    history: History = None,
    allow_broken: AllowBroken = False,
) -> None:
    """Give each class of interest a few short rules that follow the detector, in words or as SQL.

    Example: rarefind rules payments.model payments.csv --sql duckdb
    """
    from rarefind.detection.detector import load
    from rarefind.detection.rules.files import rules_for_file
    from rarefind.detection.rules.sql import sql_writer

    if sql is not None:
        sql_writer(sql)
    detector = load(model).set_params(allow_broken=allow_broken, **cut_parameters(alert_rate, threshold))
    with warnings_as_notes(), progress_bars():
        inputs = inputs_of(detector.model_, table, history, shared.reading)
        rules, notes = rules_for_file(detector, inputs.table, history=inputs.history, **inputs.reading)
    print_notes(notes)
    if sql is None:
        print("\n".join(map(printable, rules.lines())))
        return
    expression = rules.to_sql(sql)
    if sys.stdout.isatty():
        print("\n".join(map(printable, expression.split("\n"))))
    else:  # an escape in place of a letter that the locale lacks would select other rows
        sys.stdout.buffer.write(f"{expression}\n".encode())
    print_notes(rules.notes)
    stderr.print(f"Against the detector, on rows that the rules were not fitted to: {rules.held_out}")
