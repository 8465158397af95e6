"""Rules against the detector that they follow, and against a decision tree's leaves."""

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier

import rarefind
from benchmarks.harness import cpu_seconds, run_command, scratch_folder, table_of
from benchmarks.public_tables import detection_tables, discovery_tables
from benchmarks.suites.trust import NORMAL_SHARE
from benchmarks.suites.whole_job import MIN_ROWS, split
from rarefind.detection.rules.fitting import find_rules
from rarefind.frames.convert import as_frame
from rarefind.payments import make_payments

# In view while the learner was chosen, with the tables that are related to those.
DESIGN = {
    *("payments", "nsl_kdd_train20", "shuttle", "ann_thyroid", "page_blocks", "ai4i"),
    *("hypothyroid", "thyroid0387", "kddcup_overflow", "page_blocks0", "shuttle_2_5"),
}
MOST_OF_INTEREST = 0.25  # of a table's rows; with more, its classes are not rare
LEAST_F1 = 0.3  # of the detector; a share of less is mostly noise


def tables(settings):
    payments = make_payments(settings.count(30_000, tiny=3_000)).to_pandas()
    kinds = pd.factorize(payments.pop("kind"))[0]
    yield "payments", payments, kinds
    if settings.size != "tiny":
        yield from discovery_tables(settings)
        yield from detection_tables(settings)


def tree_features(frame):
    """Numbers, indicators, and the hour of a time. A tree takes gaps as they are."""
    columns = {name: cells for name, cells in frame.items() if not name.endswith("_id")}
    hours = {name: cells.dt.hour for name, cells in columns.items() if cells.dtype.kind == "M"}
    return pd.get_dummies(pd.DataFrame(columns | hours), dtype=np.float32).astype(np.float32)


def fit_trees(frame, verdicts, normal):
    features = tree_features(frame)
    matrix = features.to_numpy()
    trees = [
        DecisionTreeClassifier(max_depth=4, max_leaf_nodes=8, random_state=0).fit(matrix, verdicts == label)
        for label in np.setdiff1d(verdicts, normal)
    ]
    return trees, features.columns


def one_split(frame, y, normal, seed):
    old, new = (frame.iloc[rows] for rows in split(len(y), seed))
    y_old, y_new = (y[rows] for rows in split(len(y), seed))
    is_wanted = ~np.isin(y_new, normal)
    detector = rarefind.RareDetector(normal=normal).fit(old, y_old)
    verdicts = detector.predict(old)
    rules = detector.rules(old)
    trees, names = fit_trees(old, verdicts, normal)
    matrix = tree_features(new).reindex(columns=names, fill_value=0).to_numpy()
    by_trees = np.any([np.zeros(len(new), bool), *(tree.predict(matrix) for tree in trees)], axis=0)
    return {
        "detector's F1": f1_score(is_wanted, ~np.isin(detector.predict(new), normal)),
        "rules": f1_score(is_wanted, rules.select(new)),
        "trees": f1_score(is_wanted, by_trees),
        "rules, ms": 1000 * cpu_seconds(lambda: find_rules(detector.model_, as_frame(old), verdicts), repeats=1),
        "trees, ms": 1000 * cpu_seconds(fit_trees, old, verdicts, normal, repeats=1),
    }


def kept_f1(settings):
    """The share of the detector's F1 that rules keep on a fresh 30% of each table; means of three shuffles.

    The detector learns from all labels of the other 70%, and the classes with under 6% of the rows are of interest.
    The peer is a scikit-learn tree for each class, of depth 4 and 8 leaves, fitted to the same verdicts. It learns
    from all of those rows, while rules hold a quarter out. Times are of one processor, given the verdicts. A table on
    which the detector's F1 is under 0.3 is left out.
    """
    rows = {}
    for name, frame, y in tables(settings):
        shares = np.bincount(y) / len(y)
        normal = [0] if len(shares) == 2 and shares[0] > 0.5 else np.flatnonzero(shares >= NORMAL_SHARE).tolist()
        if len(y) < MIN_ROWS or not 0 < np.mean(~np.isin(y, normal)) <= MOST_OF_INTEREST:
            continue
        means = pd.DataFrame(one_split(frame, y, normal, seed) for seed in range(settings.count(3))).mean()
        if means["detector's F1"] >= LEAST_F1:
            means[["rules", "trees"]] /= means["detector's F1"]
            rows[name] = means
    results = table_of(rows, "table")
    is_design = results.index.isin(DESIGN)
    means = {"mean, design tables": results[is_design].mean(), "mean, untouched tables": results[~is_design].mean()}
    yield pd.concat([results, table_of(means, "table").dropna()])


def growth(settings):
    """`rarefind rules --sql duckdb` on a CSV file of payments, as a whole process."""
    training = make_payments(settings.count(20_000, tiny=3_000))
    costs = {}
    with scratch_folder() as folder:
        rarefind.RareDetector().fit(training.drop("kind"), training["kind"]).save(folder / "model")
        for n_rows in settings.some([settings.rows(200_000), settings.rows(2_000_000)]):
            make_payments(n_rows, random_state=1).write_csv(folder / "table.csv")
            costs[f"{n_rows:,}"] = run_command(
                "rules", folder / "model", folder / "table.csv", "--sql", "duckdb"
            )._asdict()
    yield table_of(costs, "rows")


PARTS = [kept_f1, growth]
