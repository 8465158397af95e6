"""Run benchmark suites, or parts of them, and print their figures as Markdown tables."""

import argparse
import importlib
import inspect
import pickle
import pkgutil
import warnings
from pathlib import Path

from benchmarks import suites
from benchmarks.comparison import compare
from benchmarks.harness import SIZES, Settings, markdown

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def make_parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="+", metavar="SUITE[.PART]", help=f"all, or any of: {', '.join(SUITES)}")
    parser.add_argument("--size", choices=SIZES, default="full", help="tiny only shows that a suite runs")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="your own tables; see docs/benchmarks.md")
    parser.add_argument("--pictures", type=Path, metavar="FOLDER", help="where to draw the manual's pictures")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="print times as ratios to another checkout's")
    parser.add_argument("--save", type=Path, metavar="FILE", help="also keep the tables, as a pickled list of frames")
    return parser


def chosen_parts(name, parser):
    """The parts that `SUITE` or `SUITE.PART` stands for, by their full names."""
    suite, _, wanted = name.partition(".")
    if suite not in SUITES:
        parser.error(f"there is no suite {suite}; choose from {', '.join(SUITES)}")
    parts = {f"{suite}.{part.__name__}": part for part in importlib.import_module(f"{suites.__name__}.{suite}").PARTS}
    if not wanted:
        return parts
    if name not in parts:
        parser.error(f"there is no part {name}; choose from {', '.join(parts)}")
    return {name: parts[name]}


def run(parts, settings):
    tables = []
    for name, part in parts.items():
        print(f"## {name}\n\n{inspect.getdoc(part)}\n", flush=True)
        for table in part(settings):
            print(markdown(table), flush=True)
            tables.append(table)
    return tables


def main():
    parser = make_parser()
    arguments = parser.parse_args()
    names = SUITES if arguments.names == ["all"] else arguments.names
    parts = {}
    for name in names:
        parts |= chosen_parts(name, parser)
    settings = Settings(arguments.size, arguments.data, arguments.pictures)
    if arguments.against:
        compare(list(parts), settings, arguments.against)
        return
    warnings.simplefilter("ignore")  # of columns that give the class away, classes of one row, and peers' solvers
    tables = run(parts, settings)
    if arguments.save:
        arguments.save.write_bytes(pickle.dumps(tables))


if __name__ == "__main__":
    main()
