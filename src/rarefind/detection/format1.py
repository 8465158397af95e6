"""A model file of format 1, rearranged as format 2. Nothing else knows the older layout.

Format 1 had four fixed members, whose weights, floors and ceilings lay by position in arrays of the stack. Its encoder
is passed on as it is: the encoder knows its own formats.
"""

from typing import Any

import numpy as np

from rarefind.detection.arrays import Arrays, checked, prefixed, under


def as_format_2(description: dict[str, Any], old: Arrays) -> tuple[dict[str, Any], Arrays]:
    forest_weight, trend_weight, ellipsoids_weight, surface_weight, intercept = checked(old, "blend", np.float64, 5)
    ellipsoids_floor, surface_floor = checked(old, "floors", np.float64, 2)
    trend_ceiling, surface_ceiling = checked(old, "ceilings", np.float64, 2)

    arrays = {name: old[name] for name in ("cuts", "n_labels", "usual_row")}
    arrays |= prefixed("landmarks", under("landmarks", old))
    held_out = under("held_out", old)
    held_out["normal_codes"], held_out["alert_codes"], held_out["true_codes"] = held_out.pop("codes").T
    arrays |= prefixed("held_out", held_out)

    forest = under("forest", old) | {"is_interest": old["is_interest"], "importance": old["importance"]}
    arrays |= prefixed("forest", forest)
    arrays |= prefixed("trend", _intercept_apart(old["trend"]))
    terms = [{"member": "trend", "weight": trend_weight, "ceiling": trend_ceiling}]
    ellipsoids = under("scorer", old)
    if ellipsoids:
        arrays |= prefixed("ellipsoids", ellipsoids)
        terms.append({"member": "ellipsoids", "weight": ellipsoids_weight, "floor": ellipsoids_floor})
    surface = under("surface", old)
    if surface:
        arrays |= prefixed("surface", surface | _intercept_apart(surface["slopes"]))
        terms.append(
            {"member": "surface", "weight": surface_weight, "floor": surface_floor, "ceiling": surface_ceiling}
        )
    stack = {"forest_weight": forest_weight, "others": terms, "intercept": intercept}
    return description | {"stack": stack}, arrays


def _intercept_apart(coefficients: np.ndarray) -> Arrays:
    return {"slopes": coefficients[:-1], "intercept": np.array(coefficients[-1])}
