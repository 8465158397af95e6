"""Let long work say how far it is, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

COMPILING = "Compiling for this processor (once for each kind of work, up to 20 seconds)"


def _silent(description: str, total: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda steps: None)


_listener: ContextVar[Listener] = ContextVar("progress listener", default=_silent)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of the work in this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce a piece of work; the block gets a function to call with the steps that it has done."""
    return _listener.get()(description, total)
