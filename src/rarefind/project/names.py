"""The earlier home of `note_text`."""

from rarefind.project.history import CLASS_KEYS, note_text

__all__ = ["CLASS_KEYS", "note_text"]
