"""Notes and class keys."""

from rarefind.learning.labels import checked_text

MAX_NOTE_CHARACTERS = 10_000
CLASS_KEYS = "1234567890bcijklopqvwxyz"  # the other letters are the page's commands


def note_text(typed: str) -> str | None:
    return checked_text(typed, "note", MAX_NOTE_CHARACTERS).strip() or None
