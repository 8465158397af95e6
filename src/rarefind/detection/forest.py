"""The former names of `trees`."""

from rarefind.detection.trees import Directions as Slants
from rarefind.detection.trees import Trees, forest_votes, grow_trees
from rarefind.detection.trees import oblique_directions as find_slants
from rarefind.learning.sampling import class_cap

Forest = Trees

__all__ = ["Forest", "Slants", "class_cap", "find_slants", "forest_votes", "grow_forest"]


def grow_forest(*arrays, slants, **options) -> tuple[Trees, object]:  # type: ignore[no-untyped-def]
    return grow_trees(*arrays, directions=slants, **options)
