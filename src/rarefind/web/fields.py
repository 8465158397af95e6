"""What a request from the page says."""

import json
from typing import Any

from rarefind.errors import InputError
from rarefind.project.history import note_text

MAX_SHOWN = 2000  # columns or answers in one reply


class Fields:
    """A request's JSON object, with each field's type checked as it is taken."""

    def __init__(self, body: bytes) -> None:
        try:
            self._values = json.loads(body or b"{}")
        except (ValueError, RecursionError) as error:
            raise InputError("the request is not JSON") from error
        if not isinstance(self._values, dict):
            raise InputError("the request is not a JSON object")

    def __contains__(self, name: str) -> bool:
        return self._values.get(name) is not None

    def optional(self, name: str, kind: type) -> Any:
        return self.required(name, kind) if name in self else None

    def required(self, name: str, kind: type) -> Any:
        value = self._values.get(name)
        if type(value) is not kind:
            raise InputError(f'the request needs "{name}" as {kind.__name__}')
        if isinstance(value, str):
            return note_text(value) or ""
        return value

    def count(self, name: str, default: int) -> int:
        return min(max(self.optional(name, int) or default, 1), MAX_SHOWN)

    def rows(self, name: str) -> list[int]:
        """Like `row`, for a list of them, without repeats."""
        numbers = self.optional(name, list) or []
        if any(type(number) is not int for number in numbers):
            raise InputError(f'the request needs "{name}" as a list of row numbers')
        return [number - 1 for number in dict.fromkeys(numbers)]

    @property
    def row(self) -> int:
        """The row's position. The page counts from 1."""
        return self.required("row", int) - 1

    @property
    def action(self) -> str:
        """The page's name for a change. Sending the change again under this name does nothing."""
        return self.required("action", str)

    @property
    def holder(self) -> str | None:
        """The tab's name, under which it holds its rows and undoes its changes."""
        return self.optional("holder", str)
