"""Run blocks on a Dask cluster. Only a caller that holds a client imports this module."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from rarefind.errors import InputError

MAX_BATCH = 16  # blocks in a task: a task costs the scheduler about a millisecond, and some blocks take little more
MAX_LOSSES = 3  # in a row; one is a worker's restart, and three are a cluster that does not come back
WORKER_WAIT_SECONDS = 60  # long enough for a worker that was killed to restart
TASKS_PER_SLOT = 8  # at least, where the blocks allow, so that a slow worker holds up little
QUEUED_PER_SLOT = 4  # enough to hide the round trip to the client, while few results wait in memory
MATCHING_PACKAGES = ("rarefind", "polars", "numba")  # their objects travel as pickles, which only one version reads


@dataclass
class _ScatteredJob:
    """Dask looks inside tuples and lists, and leaves this whole."""

    run_block: Callable[[slice], Any]


def _run_batch(job: _ScatteredJob, blocks: list[slice]) -> list[Any]:
    return [job.run_block(block) for block in blocks]


def on_cluster(client: Client, run_block: Callable[[slice], Any], blocks: list[slice]) -> Generator[Any]:
    """Yield each block's result in order. `run_block`, with the arrays that it holds, goes to each worker once."""
    n_done = 0
    n_losses = 0
    while n_done < len(blocks):
        try:
            for result in _attempt(client, _ScatteredJob(run_block), blocks[n_done:]):
                n_done += 1
                n_losses = 0
                yield result
        except KilledWorker as error:
            raise InputError(
                "workers keep dying on the same block, most likely for lack of memory; give each worker more"
            ) from error
        except (CancelledError, CommClosedError) as error:
            # Dask reruns a dead worker's tasks, but cannot make scattered data again once its last copy is gone.
            n_losses += 1
            if n_losses == MAX_LOSSES or client.status != "running":
                raise ConnectionError(
                    "the Dask cluster was lost; check its scheduler and its workers' memory"
                ) from error


def _attempt(client: Client, job: _ScatteredJob, blocks: list[slice]) -> Iterator[Any]:
    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
    except TimeoutError:
        raise InputError("the Dask cluster has no workers; start some with `dask worker ADDRESS`") from None
    _require_same_versions(client)
    slots = [address for address, n_threads in client.nthreads().items() for _ in range(n_threads)]
    n_slots = max(1, len(slots))
    batch_size = max(1, min(MAX_BATCH, len(blocks) // (TASKS_PER_SLOT * n_slots)))
    # One worker gets the job, and the others fetch it when they first need it. Dask's memory manager would delete
    # copies that were broadcast ahead of their tasks.
    [shared] = client.scatter([job], hash=False)
    # Dask keeps a few tasks where their data is, and spreads them of itself only from two for each thread.
    first_places = iter(2 * slots)
    pending: deque[Any] = deque()
    try:
        for start in range(0, len(blocks), batch_size):
            batch = blocks[start : start + batch_size]
            place = next(first_places, None)
            hint: dict[str, Any] = {} if place is None else {"workers": [place], "allow_other_workers": True}
            pending.append(client.submit(_run_batch, shared, batch, pure=False, **hint))
            if len(pending) > QUEUED_PER_SLOT * n_slots:
                yield from _take_first(pending)
        while pending:
            yield from _take_first(pending)
    finally:
        for future in (*pending, shared):
            future.release()


def _require_same_versions(client: Client) -> None:
    versions: Any = client.get_versions(packages=MATCHING_PACKAGES)
    for address, worker in versions["workers"].items():
        for name in MATCHING_PACKAGES:
            ours = versions["client"]["packages"][name]
            theirs = worker["packages"][name]
            if ours is not None and theirs != ours:  # a source tree that is not installed has no version
                found = f"{name} {theirs}" if theirs else f"no {name}"
                raise InputError(
                    f"the Dask worker at {address} has {found}, and this machine has {name} {ours}; "
                    f"run `pip install {name}=={ours}` on every worker, and restart them"
                )


def _take_first(pending: deque[Any]) -> list[Any]:
    results = pending[0].result()  # if this fails or is interrupted, the future is still listed for release
    pending.popleft().release()
    return results
