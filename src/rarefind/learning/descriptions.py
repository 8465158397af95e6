"""Classes and figures in the words that the commands, the page, the report and notebooks share."""

import math


def role(normal: bool, is_guessed: bool) -> str:
    name = "normal" if normal else "of interest"
    return f"{name} (guessed)" if is_guessed else name


def ranged(share: float, low: float, high: float) -> str:
    """As in "82% (70–91%)". The range is rounded outwards, so that it claims no more than was measured."""
    if math.isnan(share):
        return "–"
    lowest = math.floor(round(100 * low, 6))
    highest = math.ceil(round(100 * high, 6))
    return f"{share:.0%} ({lowest}–{highest}%)"


def threshold_text(threshold: float) -> str:
    """Three digits, counted near 1 from the first that is not a 9, since 1 itself is no threshold."""
    if not 0.99 < threshold < 1:
        return f"{threshold:.3g}"
    return f"{threshold:.{2 - math.floor(math.log10(1 - threshold))}f}"
