"""The `--scheduler` option, which sends a command's heavy work to a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from rarefind.errors import InputError
from rarefind.extras import require

CONNECT_SECONDS = 10

Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers, such as tcp://10.0.0.5:8786."),
]


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Run the block's heavy work on the cluster at `address`, or here if there is none."""
    if address is None:
        yield
        return
    if not address.strip():
        raise InputError("--scheduler is empty; give the address that `dask scheduler` prints")
    from rarefind.compute.blocks import resources

    distributed = require("distributed", extra="dask", purpose="--scheduler")
    # A lost cluster ends in one error of ours; Dask would log tracebacks of its own around it.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address!r} ({error}); give the address that `dask scheduler` prints"
        ) from None
    with client, resources(client=client):
        yield
