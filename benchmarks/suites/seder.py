"""The SEDER paper's experiments, and SEDER's speed and accuracy."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rarefind
from benchmarks.harness import answer, cpu_seconds, table_of
from benchmarks.peers import blocked_gradients, z_scores
from benchmarks.public_tables import DISCOVERY, own_tables
from rarefind.discovery.strategies.seder import Seder

# Labels to see every class, as the paper reports them.
PAPER = {
    "SEDER": {"ecoli": 20, "glass": 22, "page_blocks": 36, "abalone": 316, "shuttle": 249},
    "Kernel": {"ecoli": 78, "glass": 102, "page_blocks": ">1,000", "abalone": ">1,000", "shuttle": ">1,000"},
    "NNDM": {"ecoli": 36, "glass": 18, "page_blocks": 23, "abalone": 179, "shuttle": 87},
    "Interleave": {"ecoli": 41, "glass": 24, "page_blocks": 77, "abalone": 333, "shuttle": 140},
    "Random": {"ecoli": 43, "glass": 31, "page_blocks": 199, "abalone": 483, "shuttle": 512},
}
OURS = {
    "SEDER": {"cv": "seder", "ucv": Seder("ucv")},
    "Kernel": {"cv": "kernel", "ucv": Seder("ucv", shrink=False)},
    "NNDM": {"here": "nndm"},
    "Interleave": {"here": "interleave"},
    "Random": {"here": "random"},
}
SMALLEST_CLASS = 10  # merging those below it gives the class counts that the paper states for ecoli and abalone
PEAKS = [-1, 1.5]
AT_A_PEAK = 0.15
PEER_QUERIES = 1024  # the peer's time is the same for every row, so it is timed on these and scaled
N_CHECKED = 150


def mean_labels(frame, labels, strategy, n_runs):
    table = frame.assign(label=labels)
    simulation = rarefind.simulate(table, "label", strategies=[strategy], seeds=n_runs, budget=len(table))
    return round(np.mean([run.n_asked for run in simulation.runs]))


def paper_tables(settings):
    """Numeric columns, with the smallest classes merged. No pip package has shuttle, which `--data` can add."""
    readers = {name: DISCOVERY[name] for name in PAPER["SEDER"] if name in DISCOVERY} | own_tables(settings, "paper")
    for name in settings.some(readers):
        frame, labels = readers[name]()
        labels = labels.astype(str)
        if name in ("ecoli", "abalone"):
            labels = labels.mask(labels.map(labels.value_counts()) < SMALLEST_CLASS, "other")
        yield name, frame.select_dtypes("number"), labels


def table(settings):
    """Labels to see every class of the paper's tables. Random and Interleave are means of 100 runs."""
    results = {}
    for name, frame, labels in paper_tables(settings):
        results[name] = {}
        for method, variants in OURS.items():
            results[name][f"{method}, the paper"] = PAPER[method][name]
            for variant, strategy in variants.items():
                results[name][f"{method}, {variant}"] = mean_labels(frame, labels, strategy, settings.count(100))
    yield pd.DataFrame(results).rename_axis("labels")


def with_classes(parts):
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def peaks(seed):
    """Figure 1(a), with the paper's class sizes. It gives no positions or widths."""
    rng = np.random.default_rng(seed)
    return with_classes([rng.normal(size=(2000, 1)), *(rng.normal(place, 0.02, (50, 1)) for place in PEAKS)])


def shapes(seed):
    """Figure 1(b), with the paper's class sizes: a disc, a cross, a bar and a ring. It gives no coordinates."""
    rng = np.random.default_rng(seed)

    def polar(radii):
        angles = rng.uniform(0, 2 * np.pi, len(radii))
        return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])

    arm = rng.uniform(-1, 1, (280, 2)) * [0.25, 0.04]
    cross = np.vstack([arm[:140], arm[140:, ::-1]])
    disc = polar(0.18 * np.sqrt(rng.random(267)))
    bar = rng.uniform(-1, 1, (84, 2)) * [0.15, 0.03]
    ring = polar(rng.uniform(0.12, 0.17, 150))
    places = np.array([[-1.1, 1], [1.1, 1.1], [1, -1], [-1, -1.2]])
    rare = [shape + place for shape, place in zip([disc, cross, bar, ring], places, strict=True)]
    return with_classes([rng.normal(size=(2000, 2)), *rare])


def questions(X, y, strategy, seed=0):
    """The rows asked about until every class is seen."""
    discovery = rarefind.Discovery(X, strategy=strategy, random_state=seed)
    while len(set(discovery.labels.values())) <= y.max():
        answer(discovery, y)
    return list(discovery.labels)


def one_draw(strategy, seed):
    X, y = peaks(seed)
    on_line = questions(X, y, strategy, seed)
    gaps_to_peaks = np.abs(X[on_line[:2]] - PEAKS).min(axis=0)
    return {
        "line: first two questions at the two peaks": gaps_to_peaks.max() < AT_A_PEAK,
        "line: labels": len(on_line),
        "plane: labels": len(questions(*shapes(seed), strategy, seed)),
    }


def picture():
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    X, y = peaks(0)
    model = rarefind.SEDER().fit(X)
    axis = np.linspace(-3.5, 3.5, 1000)[:, None]
    asked = questions(X, y, "seder")[:2]
    left.hist(X, bins=150, density=True, color="0.85")
    left.plot(axis, np.exp(model.score_samples(axis)) / model.scale_)
    left.plot(X[asked], np.exp(model.score_samples(X[asked])) / model.scale_, "r*", markersize=12)
    left.set(title="Two peaks: the first two questions", ylabel="density")
    X, y = shapes(0)
    asked = questions(X, y, "seder")
    right.scatter(*X.T, s=3, c=np.where(y == 0, "tab:blue", "black"))
    right.plot(*X[asked].T, "r*", markersize=12)
    right.set(title=f"Four shapes: every class in {len(asked)} labels", aspect="equal")
    return figure


def figure_1(settings):
    """Both halves of the paper's Figure 1: means of 100 draws."""
    strategies = {"SEDER, cv": "seder", "SEDER, ucv": Seder("ucv"), "random": "random"}
    seeds = range(settings.count(100))
    means = {name: pd.DataFrame(one_draw(each, seed) for seed in seeds).mean() for name, each in strategies.items()}
    yield pd.DataFrame(means).rename_axis("mean")
    settings.save_picture(picture(), "seder-figure-1.png")


def kernel_units(model, X):
    """The queries and centres of a fitted SEDER, in units of its kernel's widths, and those widths."""
    widths = model.bandwidths_ * np.sqrt(model.shrinkage_)
    queries = (X - model.mean_) / model.scale_ / widths
    return queries, queries * model.shrinkage_, widths


def direct_log_scores(model, X, counts, rows):
    queries, centers, widths = kernel_units(model, X)
    for row in rows:
        offsets = queries[row] - centers
        exponents = np.log(counts / counts.sum()) - np.einsum("ij,ij->i", offsets, offsets) / 2
        gradient = np.exp(exponents - exponents.max()) @ offsets / widths
        yield exponents.max() + np.log(np.linalg.norm(gradient)) - np.log(np.sqrt(2 * np.pi) * widths).sum()


def blas_seconds(model, X, counts, timer):
    """The peer's time for the scores of a fitted SEDER, on the columns that vary."""
    queries, centers, _ = kernel_units(model, X)
    varies = np.ptp(X, axis=0) > 0
    timed = queries[:PEER_QUERIES, varies]
    return timer(blocked_gradients, timed, centers[:, varies], counts) * len(X) / len(timed)


def speed_figures(values, bandwidth):
    X, counts = np.unique(values, axis=0, return_counts=True)
    model = rarefind.SEDER(bandwidth)
    ours = cpu_seconds(partial(model.fit, X, sample_weight=counts))
    peer = blas_seconds(model, X, counts, cpu_seconds)
    top = np.argsort(-model.log_scores_)[:N_CHECKED]
    rows = np.union1d(top, np.random.default_rng(0).choice(len(X), N_CHECKED))
    error = np.abs(model.log_scores_[rows] - list(direct_log_scores(model, X, counts, rows))).max()
    return {"distinct rows": f"{len(X):,}", "rarefind, s": ours, "BLAS, s": peer, "largest error": f"{error:.0e}"}


def speed(settings):
    """Processor time on one thread, beside float64 BLAS in blocks. Ours includes choosing the bandwidths.

    The error is relative, against direct differences in float64, on our top 150 rows and 150 random ones.
    """
    gaussian = np.random.default_rng(0).normal(size=(settings.rows(30_000), 10))
    results = {"Gaussian × 10, σ = 0.5": speed_figures(gaussian, 0.5)}
    readers = {"letter": DISCOVERY["letter"]} | own_tables(settings, "large")
    for name, reader in readers.items():
        frame, _ = reader()
        results[name] = speed_figures(z_scores(frame[: settings.rows(len(frame))]), "cv")
    yield table_of(results, "SEDER")


PARTS = [table, figure_1, speed]
