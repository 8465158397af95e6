"""Counts, shares and lists as every message, the page and the report write them."""

from collections.abc import Iterable


def counted(n: int, noun: str) -> str:
    """As in "1 class" and "1,200 classes"."""
    if n == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith(("s", "ch")) else "s"
    return f"{n:,} {noun}{ending}"


def percent(share: float) -> str:
    """A share with about two significant digits. Only the whole is 100%."""
    if 0.999 < share < 1:
        return "over 99.9%"
    if 0.99 < share < 1:
        return f"{share:.1%}"
    if share == 0 or share >= 0.1:
        return f"{share:.0%}"
    if share >= 0.01:
        return f"{share:.1%}"
    if share >= 0.0001:
        return f"{share:.2%}"
    return "under 0.01%"


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    shown = ", ".join(texts[:most])
    if len(texts) > most:
        return f"{shown} and {len(texts) - most:,} more"
    return shown


def shortened(text: str, limit: int) -> str:
    """At most `limit` characters, of which the last shows a cut."""
    if len(text) <= limit:
        return text
    return f"{text[: limit - 1]}…"
