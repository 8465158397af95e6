"""Name the columns that give the target away."""

from collections import defaultdict

import numpy as np

from rarefind.encoding.encoder import Encoder
from rarefind.frames.convert import plain_name

FEWEST_ROWS = 10  # on each side; ten and ten fall apart by chance once in 90,000 columns
MOST_ROWS = 4000
MISSED, MISTAKEN = 0.02, 0.001  # the shares of each side that may lie among the other
OWN_COLUMNS = {"alert_score", "novelty"}  # names that only an earlier scoring is likely to have left


def leak_warnings(encoder: Encoder, view: np.ndarray, is_interest: np.ndarray, rng: np.random.Generator) -> list[str]:
    """A message for each column that alone tells the labelled rows of interest from the normal ones."""
    features = defaultdict(list)
    for position, feature in enumerate(encoder.features_):
        features[feature.column].append(position)
    found = {name: "is named like an earlier model's output" for name in features if plain_name(name) in OWN_COLUMNS}
    rare, usual = (view[rng.permutation(np.flatnonzero(side))[:MOST_ROWS]] for side in (is_interest, ~is_interest))
    if min(len(rare), len(usual)) >= FEWEST_ROWS and len(features) > 1:
        separates = _separates(rare, usual)
        for name, positions in features.items():
            # A category gives the target away through any set of its values, such as the names of the classes.
            coded = [position for position in positions if encoder.is_indicator_[position]]
            lean = np.sign(rare[:, coded].mean(axis=0) - usual[:, coded].mean(axis=0))[:, None]
            together = len(coded) > 1 and len(rare) >= 2 * len(coded)
            if separates[positions].any() or (together and _separates(rare[:, coded] @ lean, usual[:, coded] @ lean)):
                found[name] = "alone tells the classes of interest from the normal ones"
    return [
        f'column "{name}" {reason}; if it comes from the label or is filled in afterwards, ignore it and train again'
        for name, reason in found.items()
    ]


def _separates(rare: np.ndarray, usual: np.ndarray) -> np.ndarray:
    rare, usual = np.sort(rare, axis=0), np.sort(usual, axis=0)
    missed, mistaken = int(MISSED * len(rare)), int(MISTAKEN * len(usual))
    return (rare[missed] > usual[-1 - mistaken]) | (rare[-1 - missed] < usual[mistaken])
