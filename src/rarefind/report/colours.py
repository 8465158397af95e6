"""The colour of each class, which the page and the report share."""

from rarefind.project.history import CLASS_KEYS, History

N_COLOURS = 16  # --class-0 to --class-15 in theme.css


def class_colours(history: History) -> dict[str, int]:
    """The colour goes with the class's key, which it keeps whatever is merged or undone around it."""
    colours = {}
    for position, label in enumerate(history.counts):
        key = history.shortcuts.get(label)
        number = position if key is None else CLASS_KEYS.index(key)
        colours[label] = number % N_COLOURS
    return colours
