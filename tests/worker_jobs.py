"""Block functions for the cluster tests, in a module that worker processes can import."""

import os
import time

from rarefind import InputError
from rarefind.compute.blocks import map_blocks


class CountsPickles:
    n_pickles = 0

    def __reduce__(self):
        self.n_pickles += 1
        return CountsPickles, ()


def process_id(shared, start, stop):
    time.sleep(0.005)
    return os.getpid()


def nested_process_ids(start, stop):
    return {os.getpid(), *(result for _, result in map_blocks(process_id, None, n_items=4, block_size=1))}


def slow_squares(values, start, stop):
    time.sleep(0.01)
    return values[start:stop] ** 2


def report_version(package, version, dask_worker):
    """Have a worker say that it has this version of a package, or the truth again for None."""

    def versions(packages):
        report = dask_worker.versions(packages)
        if version is not None:
            report["packages"][package] = version
        return report

    dask_worker.handlers["versions"] = versions


def fail(start, stop):
    raise InputError(f"block {start} is bad")
