"""Name the columns that give the target away (Kaufman, Rosset and Perlich, "Leakage in data mining", 2011).

That a column alone separates the classes is not enough: a bean's area or a payment's amount does so honestly. It must
also have the form of a leak: a code for the class, a field that is filled on one side only, or a score.
"""

import re
from collections import defaultdict

import numpy as np
import polars as pl

from rarefind.encoding.encoder import Encoder
from rarefind.frames.convert import plain_name

FEWEST_ROWS = 10  # on each side; ten and ten fall apart by chance once in 90,000 columns
MOST_ROWS = 4000  # on each side; enough to see `MISTAKEN`
MISSED = 0.02  # of the rows of interest may lie among the normal ones, since labels get corrected
MISTAKEN = 0.001  # and of the normal rows among those of interest
ROWS_PER_VALUE = 2  # with fewer rows of interest for each of a category's values, some set of them separates by chance
SCORE_SCALES = ((0, 1), (-1, 1), (0, 100), (0, 1000))  # probabilities, margins, percentages and card schemes' risk
NEAR_END = 0.15  # of a scale; a score that separates comes this near to both ends
MOST_ON_SCALE = 2  # columns, such as a score and its probability; more mean that the table was normalised
ROUNDING = 1e-4  # of a scale, for the encoding's float32

OWN_OUTPUTS = {"alert_score", "novelty"}  # names that only an earlier scoring is likely to have left
_SCORE_NAME = re.compile(r"score|prob|risk|pred|logit|likelihood|confidence|anomal|label|target|verdict|outcome")


class LeakWarning(UserWarning):
    """One of `RareDetector.warnings_`, which a caller that shows those itself can silence."""


def leak_warnings(
    encoder: Encoder, labeled: pl.DataFrame, codes: np.ndarray, is_interest: np.ndarray, rng: np.random.Generator
) -> list[str]:
    """A message for each suspect column, given the labelled rows, their codes and each class's role."""
    features = defaultdict(list)
    own_names = set(encoder.table_names)  # a standing is made from cells alone, and cannot hold the answer
    for position, feature in enumerate(encoder.features_):
        if feature.column in own_names:
            features[feature.column].append(position)
    found = {name: "is named like an earlier model's output" for name in features if plain_name(name) in OWN_OUTPUTS}

    sides = is_interest[codes], ~is_interest[codes]
    rare_rows, usual_rows = (rng.permutation(np.flatnonzero(side))[:MOST_ROWS] for side in sides)
    if min(len(rare_rows), len(usual_rows)) >= FEWEST_ROWS and len(features) > 1:
        rows = np.append(rare_rows, usual_rows)
        matrix = encoder.transform(labeled, rows=rows)
        rare, usual = np.split(matrix, [len(rare_rows)])
        has_form = encoder.is_indicator_ | _is_class_code(matrix, codes[rows]) | _is_score(encoder, matrix)
        is_suspect = has_form & _separates(rare, usual)
        for name, positions in features.items():
            indicators = [position for position in positions if encoder.is_indicator_[position]]
            if is_suspect[positions].any() or _separate_together(rare[:, indicators], usual[:, indicators]):
                found[name] = "alone tells the classes of interest from the normal ones"
    return [
        f'column "{name}" {reason}; if it comes from the label or is filled in afterwards, ignore it and train again'
        for name, reason in found.items()
    ]


def _separates(rare: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """For each feature, whether a threshold has nearly all of the two sides apart."""
    rare = np.sort(rare, axis=0)
    usual = np.sort(usual, axis=0)
    n_missed = int(MISSED * len(rare))
    n_mistaken = int(MISTAKEN * len(usual))
    is_above = rare[n_missed] > usual[-1 - n_mistaken]
    is_below = rare[-1 - n_missed] < usual[n_mistaken]
    return is_above | is_below


def _separate_together(rare: np.ndarray, usual: np.ndarray) -> bool:
    """Whether some set of a category's values separates, such as the names of the classes of interest."""
    n_values = rare.shape[1]
    if n_values < 2 or len(rare) < ROWS_PER_VALUE * n_values:
        return False
    lean = np.sign(rare.mean(axis=0) - usual.mean(axis=0))
    return bool(_separates(rare @ lean, usual @ lean))


def _is_class_code(matrix: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each feature, whether nearly all the rows of a class have one value."""
    n_agreeing = np.zeros(matrix.shape[1])
    for code in np.unique(codes):
        own = matrix[codes == code]
        n_agreeing += np.count_nonzero(own == np.median(own, axis=0), axis=0)
    return n_agreeing >= (1 - MISSED) * len(matrix)


def _is_score(encoder: Encoder, matrix: np.ndarray) -> np.ndarray:
    """For each feature, whether it is named like a score, or is one of few numbers that fill a score's scale."""
    features = encoder.features_
    is_score = np.array([bool(_SCORE_NAME.search(plain_name(feature.column))) for feature in features])
    is_number = np.array([feature.kind == "number" for feature in features])
    centers = np.array([feature.center for feature in features])
    scales = np.array([feature.scale for feature in features])
    ends = centers + scales * np.array([matrix.min(axis=0), matrix.max(axis=0)])
    for bottom, top in SCORE_SCALES:
        lowest, highest = (np.sort(ends, axis=0) - bottom) / (top - bottom)
        fills_scale = is_number & (lowest > -ROUNDING) & (lowest < NEAR_END)
        fills_scale &= (highest > 1 - NEAR_END) & (highest < 1 + ROUNDING)
        if np.count_nonzero(fills_scale) <= MOST_ON_SCALE:
            is_score |= fills_scale
    return is_score
