"""The peers that NumPy and scikit-learn give, and the matrices that all peers get."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, RobustScaler

QUERY_BLOCK = 128  # with the next, a block of a megabyte, which stays in the cache
CENTER_BLOCK = 1024
LOWEST_EXPONENT = -600  # below it, exp gives subnormal numbers, which are slow


def z_scores(frame):
    """Indicators for categories, medians for gaps, and unit variance."""
    numbers = pd.get_dummies(frame, dtype=float).astype(float)
    numbers = numbers.fillna(numbers.median())
    numbers = numbers.loc[:, numbers.std(ddof=0) > 1e-9]
    return np.ascontiguousarray((numbers - numbers.mean()) / numbers.std(ddof=0))


def column_transformer(max_categories=100):
    """The nearest thing to rarefind's encoder. It drops dates, and columns whose names end in `_id`."""
    scaled = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), RobustScaler())
    one_hot = OneHotEncoder(
        max_categories=max_categories, handle_unknown="ignore", sparse_output=False, dtype=np.float32
    )
    parts = [
        ("numbers", scaled, make_column_selector(dtype_include="number")),
        ("categories", one_hot, make_column_selector("^(?!.*_id$)", dtype_exclude=["number", "datetime"])),
    ]
    return ColumnTransformer(parts, sparse_threshold=0)


def extra_trees(n_jobs=1):
    return ExtraTreesClassifier(200, criterion="entropy", bootstrap=True, n_jobs=n_jobs, random_state=0)


def balanced_forest(n_trees):
    return RandomForestClassifier(n_trees, class_weight="balanced", random_state=0)


def tuned_for_f1(classifier):
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return TunedThresholdClassifierCV(classifier, scoring="f1", cv=folds)


def farthest_first(values):
    """Yield rows in farthest-first order from the most central one. It is CoreSet's order, at one pass a row."""
    sq_norms = np.einsum("ij,ij->i", values, values)
    sq_gaps = np.full(len(values), np.inf, values.dtype)
    row = (sq_norms - 2 * (values @ values.mean(axis=0))).argmin()
    for _ in range(len(values)):
        yield row
        np.minimum(sq_gaps, sq_norms + sq_norms[row] - 2 * (values @ values[row]), out=sq_gaps)
        sq_gaps[row] = -np.inf
        row = sq_gaps.argmax()


def blocked_gradients(queries, centers, weights):
    """The gradients of a Gaussian kernel density, up to a factor a row: two matrix products a block, in float64."""
    with_offsets = np.column_stack([centers, np.log(weights) - (centers**2).sum(axis=1) / 2])
    with_ones = np.column_stack([centers, np.ones(len(centers))])
    queries = np.column_stack([queries, np.ones(len(queries))])
    gradients = []
    for block in np.array_split(queries, np.ceil(len(queries) / QUERY_BLOCK)):
        peak = np.full((len(block), 1), -np.inf)
        sums = np.zeros(block.shape)
        for start in range(0, len(centers), CENTER_BLOCK):
            terms = block @ with_offsets[start : start + CENTER_BLOCK].T
            old_peak = peak
            peak = np.maximum(peak, terms.max(axis=1, keepdims=True))
            terms -= peak
            np.maximum(terms, LOWEST_EXPONENT, out=terms)
            np.exp(terms, out=terms)
            sums = sums * np.exp(old_peak - peak) + terms @ with_ones[start : start + CENTER_BLOCK]
        gradients.append(block[:, :-1] * sums[:, -1:] - sums[:, :-1])
    return np.vstack(gradients)
