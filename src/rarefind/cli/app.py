"""The `rarefind` command. Commands import the library inside their bodies, which keeps `--help` quick."""

import atexit
import gc
import inspect
import io
import sys
from typing import Annotated

import typer

from rarefind import __version__
from rarefind.cli import add, demo, export, label, report, rules, score, serve, settle, simulate, status, tell, train
from rarefind.cli import next as next_
from rarefind.cli.console import printable, stderr
from rarefind.errors import InputError, options_as_flags

# Importing the libraries makes some 300,000 objects that live to the end. At Python's default of 700 or 2,000 objects
# between collections, searching those for cycles is a quarter of a small job's time.
OBJECTS_PER_COLLECTION = 500_000

app = typer.Typer(
    help="Find the rare kinds of row in a table with few labels, then detect them.",
    epilog="Example: rarefind label payments.csv",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for module in (demo, simulate, add, label, next_, tell, settle, status, export, report, train, score, serve, rules):
    name = module.__name__.rpartition(".")[2]
    summary = inspect.cleandoc(module.command.__doc__ or "").partition("\n")[0]  # typer would cut it short
    app.command(name, short_help=summary, context_settings=getattr(module, "SETTINGS", None))(module.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rarefind {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # nor need they be searched on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name may lie outside the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with options_as_flags():
            app()
    except (InputError, OSError) as error:
        stderr.print("\n".join(map(printable, f"error: {error}".splitlines())))
        sys.exit(1)
