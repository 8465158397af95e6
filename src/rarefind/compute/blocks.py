"""Map a function over blocks of rows, on threads or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from rarefind.compute.process import threads_from_environment
from rarefind.compute.progress import task
from rarefind.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")

SPARE_BLOCKS = 16  # queued, so that the other threads keep busy while one block takes long


class _Resources(NamedTuple):
    threads: int | None = None
    client: "Client | None" = None


_DEFAULT = _Resources()
_resources: ContextVar[_Resources] = ContextVar("resources", default=_DEFAULT)


@contextmanager
def resources(*, threads: int | None = None, client: "Client | None" = None) -> Iterator[None]:
    """Choose where the work in this block runs. Results do not depend on the choice.

    Parameters
    ----------
    threads : int, optional
        On this machine. The default is the environment variable ``RAREFIND_THREADS``, or else every core.
    client : distributed.Client, optional
        Send the heavy work to this Dask cluster. Its workers need the same versions of rarefind, polars and numba.

    Examples
    --------
    >>> with resources(threads=1):
    ...     thread_count()
    1
    """
    if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
        raise InputError(f"threads must be a whole number from 1, not {threads!r}")
    if client is not None and not hasattr(client, "scatter"):
        raise InputError(f"client must be a distributed.Client, such as Client(address), not {client!r}")
    outer = _resources.get()
    token = _resources.set(_Resources(threads or outer.threads, client or outer.client))
    try:
        yield
    finally:
        _resources.reset(token)


@cache
def _default_thread_count() -> int:
    import joblib  # some 30 ms, which a caller who names a number is spared

    return threads_from_environment() or joblib.cpu_count()


def thread_count() -> int:
    """The number of threads that work may use here."""
    return _resources.get().threads or _default_thread_count()


def map_blocks(
    function: Callable[..., Result],
    *shared: Any,
    n_items: int,
    block_size: int,
    description: str | None = None,
    local: bool = False,
) -> Iterator[tuple[slice, Result]]:
    """Yield, in order, each block's slice and `function(*shared, start, stop)`.

    `function` is defined at module level and returns its result, and running it twice does no harm, so that it can
    also run on a cluster. A block should take well under a second: an interrupt waits for the running ones.

    Work stays on this machine if it is `local`, or is one block with no `description` to show progress under.
    """
    blocks = [slice(start, min(start + block_size, n_items)) for start in range(0, n_items, block_size)]
    n_threads = min(thread_count(), len(blocks))
    client = _resources.get().client
    if client and not local and (len(blocks) > 1 or description):
        from rarefind.compute.cluster import on_cluster

        results = on_cluster(client, partial(_run_alone, function, shared), blocks)
    elif n_threads > 1:
        results = _on_threads(partial(_run_alone, function, shared), blocks, n_threads)
    else:
        results = (function(*shared, block.start, block.stop) for block in blocks)
    progress = task(description, n_items) if description else nullcontext(lambda steps: None)
    with closing(results), progress as advance:
        for block, result in zip(blocks, results, strict=True):
            advance(block.stop - block.start)
            yield block, result


def run_blocks(
    function: Callable[..., Any], *shared: Any, n_items: int, block_size: int, description: str | None = None
) -> None:
    """Call `function(*shared, start, stop)` on this machine's threads, so it may fill its part of a shared array."""
    for _ in map_blocks(function, *shared, n_items=n_items, block_size=block_size, description=description, local=True):
        pass


def _run_alone(function: Callable[..., Result], shared: tuple[Any, ...], block: slice) -> Result:
    """Work that nests inside a block stays on that block's thread."""
    token = _resources.set(_Resources(threads=1))
    try:
        return function(*shared, block.start, block.stop)
    finally:
        _resources.reset(token)


def _on_threads(run_block: Callable[[slice], Result], blocks: list[slice], n_threads: int) -> Generator[Result]:
    # A pool per call leaves no idle thread for a fork to lose. The short queue bounds the results held.
    pool = ThreadPoolExecutor(n_threads, thread_name_prefix="rarefind")
    pending: deque[Future[Result]] = deque()
    try:
        for block in blocks:
            pending.append(pool.submit(copy_context().run, run_block, block))
            if len(pending) > 4 * n_threads + SPARE_BLOCKS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
