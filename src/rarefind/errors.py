"""The one error that a user can act on, and how its message names an option."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_as_flags: ContextVar[bool] = ContextVar("options are named as flags", default=False)


class InputError(ValueError):
    """A table, file or option cannot be used. The message names the cause and the way out."""


def option(name: str, value: str | int | bool | None = None) -> str:
    """An option as the user would type it: a keyword in Python, and a flag under `options_as_flags`.

    Examples
    --------
    >>> option("date_order", "dmy")
    'date_order="dmy"'
    >>> with options_as_flags():
    ...     option("date_order", "dmy")
    '--date-order dmy'
    """
    if _as_flags.get():
        flag = "--" + name.replace("_", "-")
        if value is None or value is True:
            return flag
        return f"{flag} {shlex.quote(str(value))}"
    if value is None:
        return f"{name}="
    if isinstance(value, str):
        return f'{name}="{value}"'
    return f"{name}={value}"


@contextmanager
def options_as_flags() -> Iterator[None]:
    """Have the messages made in this block name options as the command line does."""
    token = _as_flags.set(True)
    try:
        yield
    finally:
        _as_flags.reset(token)
