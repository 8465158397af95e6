"""How well collecting works, and how far the outlook, the estimated sizes and the guessed roles can be trusted."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from discovery_tasks import FIRST_SEED, by_group, discovery_parser, hidden_tasks, real_tasks
from harness import print_table, z_scores
from matplotlib.figure import Figure

import rarefind
from rarefind.discovery.outlook import HORIZON
from rarefind.learning.roles import guess_normal
from rarefind.report.curves import save_figure

BUDGET, DRY_WINDOW = 50, 10
MIN_ROWS, MAX_SHARE, CLASSES_A_TASK = 6, 0.1, 2  # which classes are collected
CHECKPOINTS = (5, 10, 15, 20, 30, 40, 50, 75, 100, 125, 150)  # labels
SIZE_CHECKPOINTS = (20, 50, 150)
N_BINS = 10


def nearest_hits(values, is_member, example, follow_finds):
    """Ask for the row nearest to the example or, with `follow_finds`, to any row found so far."""
    gaps, is_open = np.linalg.norm(values - values[example], axis=1), np.arange(len(values)) != example
    while is_open.any():
        row = np.where(is_open, gaps, np.inf).argmin()
        is_open[row] = False
        yield is_member[row]
        if follow_finds and is_member[row]:
            gaps = np.minimum(gaps, np.linalg.norm(values - values[row], axis=1))


def collection(frame, classes, example):
    """The rows found in the budget, and at every tenth question whether the class was called dry and really was."""
    label = int(classes[example])
    discovery = rarefind.Discovery(frame, labels={example: label})
    hits, called_dry = [], {}
    for n_asked in range(BUDGET + DRY_WINDOW):
        if n_asked and n_asked % DRY_WINDOW == 0:
            called_dry[n_asked] = discovery.has_run_dry(label)
        [row] = discovery.ask(goal="collect", like=label)
        discovery.tell(row, int(classes[row]))
        hits.append(classes[row] == label)
    values, is_member = z_scores(frame), classes == label
    found = {
        "Allowed": min(BUDGET, is_member.sum() - 1),
        "rarefind": sum(hits[:BUDGET]),
        "Nearest to the example": sum(islice(nearest_hits(values, is_member, example, False), BUDGET)),
        "Nearest to any found row": sum(islice(nearest_hits(values, is_member, example, True), BUDGET)),
    }
    return found, [{"is_dry": is_dry, "next_hits": sum(hits[n : n + DRY_WINDOW])} for n, is_dry in called_dry.items()]


def collect(tasks, args):
    runs, verdicts = [], []
    for table, seed, frame, classes in tasks:
        is_first = ~frame.duplicated().to_numpy()  # a copy of a labelled row is no find
        frame, classes = frame[is_first], classes[is_first]
        rng, sizes = np.random.default_rng([FIRST_SEED + seed, 2]), np.bincount(classes)
        rare = np.flatnonzero((sizes >= MIN_ROWS) & (sizes <= MAX_SHARE * len(frame)))
        for label in rng.permutation(rare)[:CLASSES_A_TASK]:
            found, checks = collection(frame, classes, int(rng.choice(np.flatnonzero(classes == label))))
            runs.append({"table": table, **found})
            verdicts += [{"table": table, **check} for check in checks]
    runs = pd.DataFrame(runs)
    print_table(runs.groupby("table").sum())
    print_table(pd.DataFrame({name: rows_found(group) for name, group in by_group(runs).items()}))
    print_table(pd.DataFrame({name: dry_record(group) for name, group in by_group(pd.DataFrame(verdicts)).items()}))


def rows_found(runs):
    totals = runs.drop(columns="table").sum()
    return {"Runs": str(len(runs)), **{name: f"{n:,} ({n / totals.Allowed:.0%})" for name, n in totals.items()}}


def dry_record(verdicts):
    dry, wet = verdicts.next_hits[verdicts.is_dry], verdicts.next_hits[~verdicts.is_dry]
    return {
        "Checks called dry": f"{len(dry)} of {len(verdicts)}",
        f"Called dry: the next {DRY_WINDOW} questions find nothing": f"{(dry == 0).mean():.0%}",
        "Called dry: hits a question": f"{dry.mean() / DRY_WINDOW:.1%}",
        f"Not called dry: the next {DRY_WINDOW} find something": f"{(wet > 0).mean():.0%}",
        "Not called dry: hits a question": f"{wet.mean() / DRY_WINDOW:.1%}",
    }


def outlook_run(frame, classes):
    """The forecasts along one run, each with what then happened, and the known classes beside their true sizes."""
    discovery, sizes = rarefind.Discovery(frame), np.bincount(classes)
    normal = guess_normal(dict(enumerate(sizes)))
    outlooks, answers = {}, []
    for n_labels in range(min(CHECKPOINTS[-1] + HORIZON, len(frame))):
        if n_labels in CHECKPOINTS:
            outlooks[n_labels] = discovery.outlook()
        [row] = discovery.ask()
        answers.append(int(classes[row]))
        discovery.tell(row, answers[-1])
    forecasts = [
        {"chance": each.chance_of_new_class, "happened": len({*answers[: n + HORIZON]}) > len({*answers[:n]})}
        for n, each in outlooks.items()
    ]
    summaries = [
        {
            "n_labels": n,
            "ratio": summary.estimated_rows / sizes[summary.label],
            "guessed_normal": summary.normal,
            "is_normal": summary.label in normal,
        }
        for n in outlooks.keys() & SIZE_CHECKPOINTS
        for summary in outlooks[n].classes
    ]
    return forecasts, summaries


def reliability(forecasts):
    bins = forecasts.groupby((N_BINS * forecasts.chance).astype(int).clip(upper=N_BINS - 1))
    return bins.agg(chance=("chance", "mean"), happened=("happened", "mean"), n=("chance", "size"))


def calibration(forecasts):
    bins = reliability(forecasts)
    return {
        "Forecasts": str(len(forecasts)),
        "Calibration error": np.average((bins.chance - bins.happened).abs(), weights=bins.n),
        "Mean forecast": forecasts.chance.mean(),
        "Share that came true": forecasts.happened.mean(),
        "Brier score": ((forecasts.chance - forecasts.happened) ** 2).mean(),
        "Brier score of the best constant": forecasts.happened.var(ddof=0),
    }


def size_errors(summaries):
    factors, normal = np.maximum(summaries.ratio, 1 / summaries.ratio), summaries.is_normal
    return {
        "Median error": f"{factors.median():.2f}×",
        "Within 2×": f"{(factors <= 2).mean():.0%}",
        "Over 2× too large": f"{(summaries.ratio > 2).mean():.0%}",
        "Normal, guessed so": f"{summaries.guessed_normal[normal].mean():.0%}",
        "Of interest, guessed so": f"{1 - summaries.guessed_normal[~normal].mean():.0%}",
    }


def draw_reliability(forecasts, path):
    figure = Figure(figsize=(4.6, 4.2), dpi=100, layout="constrained")
    axes = figure.add_subplot(xlabel=f"Stated chance of a new class in {HORIZON} questions", ylabel="Share with one")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, group in by_group(forecasts).items():
        bins = reliability(group)
        axes.scatter(bins.chance, bins.happened, s=2 * bins.n, alpha=0.6, linewidths=0, label=name, clip_on=False)
    for handle in axes.legend(frameon=False, title="Area: number of forecasts").legend_handles:
        handle.set_sizes([50])
    axes.spines[["top", "right"]].set_visible(False)
    save_figure(figure, path)


def outlook(tasks, args):
    runs = [(table, *outlook_run(frame, classes)) for table, _, frame, classes in tasks]
    forecasts = pd.DataFrame({"table": table, **each} for table, found, _ in runs for each in found)
    summaries = pd.DataFrame({"table": table, **each} for table, _, found in runs for each in found)
    print_table(pd.DataFrame({name: calibration(group) for name, group in by_group(forecasts).items()}))
    errors = {
        f"{name}, {n} labels": size_errors(at_n)
        for name, group in by_group(summaries).items()
        for n, at_n in group.groupby("n_labels")
    }
    print_table(pd.DataFrame(errors).T)
    if args.picture:
        draw_reliability(forecasts, args.picture)


PARTS = {"collect": collect, "outlook": outlook}


def main():
    parser = discovery_parser(__doc__, seeds=2, cached=False)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--picture", type=Path, help="where to draw the outlook's reliability plot")
    args = parser.parse_args()
    tasks = [*real_tasks(args.data, args.seeds), *hidden_tasks(args.seeds)]
    for part in args.only:
        PARTS[part](tasks, args)


if __name__ == "__main__":
    main()
