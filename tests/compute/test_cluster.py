import os
import re
import signal
import socket
import time

import numpy as np
import pytest
from awkward_points import awkward_points
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from worker_jobs import CountsPickles, fail, nested_process_ids, process_id, report_version, slow_squares

from rarefind import SEDER, InputError, ME2Classifier, resources
from rarefind.cli import cluster as cli_cluster
from rarefind.compute import cluster as compute_cluster
from rarefind.compute.blocks import map_blocks
from rarefind.kernels.simd.jit import read_only
from rarefind.neighbors.exact import nearest_neighbors
from rarefind.neighbors.inverted_file import search_inverted_file


def local_cluster(n_workers):
    return LocalCluster(
        n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def workers(client):
    client.wait_for_workers(2, timeout=60)
    return set(client.run(os.getpid).values())


def results(function, *shared, n_items=40, **options):
    return [result for _, result in map_blocks(function, *shared, n_items=n_items, block_size=1, **options)]


def test_blocks_run_on_every_worker_and_their_arguments_are_sent_once(client, workers):
    shared = CountsPickles()
    with resources(client=client), resources(threads=2):
        assert set(results(process_id, shared)) == workers
    assert shared.n_pickles == 1


@pytest.mark.parametrize("package", ["rarefind", "polars", "numba"])
def test_a_worker_with_another_version_is_named(client, workers, package):
    address = min(client.nthreads())
    client.run(report_version, package, "0.0.1", workers=[address])
    message = f"{address} has {package} 0.0.1, and this machine has {package} "
    try:
        with resources(client=client), pytest.raises(InputError, match=re.escape(message)):
            results(process_id, None)
    finally:
        client.run(report_version, package, None, workers=[address])


def test_cheap_work_stays_here(client):
    with resources(client=client):
        assert set(results(process_id, None, local=True) + results(process_id, None, n_items=1)) == {os.getpid()}


def test_nested_work_stays_on_its_worker(client):
    with resources(client=client):
        assert all(len(ids) == 1 for ids in results(nested_process_ids, n_items=4))


def shortlisted(points):
    return np.vstack([indices for _, (indices, _) in search_inverted_file(read_only(points, np.float32), 8, 1024)])


def classified(points):
    return ME2Classifier().fit(points, points[:, 0] > 2).decision_function(points)


@pytest.mark.parametrize(
    "compute",
    [
        lambda points: SEDER().fit(points).log_scores_,
        lambda points: nearest_neighbors(points, 8),
        shortlisted,
        classified,
    ],
    ids=["seder", "exact neighbours", "shortlisted neighbours", "ellipsoids"],
)
def test_results_equal_the_local_ones(client, compute, monkeypatch):
    points = awkward_points("gaussian", 6000)
    expected = compute(points)
    jobs, on_cluster = [], compute_cluster.on_cluster
    monkeypatch.setattr(compute_cluster, "on_cluster", lambda *job: jobs.append(job) or on_cluster(*job))
    with resources(client=client):
        assert_array_equal(compute(points), expected)
    assert jobs


def test_an_error_on_a_worker_arrives_as_itself(client):
    with resources(client=client), pytest.raises(InputError, match="block 0 is bad"):
        results(fail)


def test_work_that_is_abandoned_leaves_the_cluster(client):
    with resources(client=client):
        blocks = map_blocks(slow_squares, np.arange(1000), n_items=1000, block_size=1)
        next(blocks)
        blocks.close()
    deadline = time.monotonic() + 30
    while client.cluster.scheduler.tasks and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not client.cluster.scheduler.tasks


def test_the_command_line_connects_by_address(client, workers):
    with cli_cluster.connected(client.scheduler.address):
        assert set(results(process_id, None)) <= workers
    with cli_cluster.connected(None):
        assert set(results(process_id, None)) == {os.getpid()}


@pytest.mark.parametrize("n_killed", [1, 2], ids=["one worker", "every copy of the data"])
def test_results_survive_killed_workers(n_killed):
    values, squares = np.arange(200), []
    # A cluster of its own, since one whose workers are still restarting would fail the next test.
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client, resources(client=client):
        workers = client.run(os.getpid).values()
        for block, result in map_blocks(slow_squares, values, n_items=200, block_size=2):
            squares.append(result)
            if block.start == 20:
                for worker in sorted(workers)[:n_killed]:
                    os.kill(worker, signal.SIGKILL)
    assert_array_equal(np.concatenate(squares), values**2)


def test_a_cluster_without_workers_is_named(monkeypatch):
    monkeypatch.setattr(compute_cluster, "WORKER_WAIT_SECONDS", 0.1)
    with local_cluster(0) as cluster, Client(cluster, set_as_default=False) as client, resources(client=client):  # noqa: SIM117
        with pytest.raises(InputError, match="no workers"):
            results(process_id, None)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{port}", "nonsense://127.0.0.1:{port}", "127.0.0.1:port"])
def test_a_wrong_address_is_named(address, monkeypatch):
    monkeypatch.setattr(cli_cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        connection = cli_cluster.connected(address.format(port=unanswered.getsockname()[1]))
        with pytest.raises(InputError, match="no Dask scheduler answers"), connection:
            pass


def test_an_empty_address_is_refused():
    with pytest.raises(InputError, match="is empty"), cli_cluster.connected(" "):
        pass


def test_an_address_is_no_client():
    with pytest.raises(InputError, match=r"distributed\.Client"), resources(client="tcp://127.0.0.1:8786"):
        pass
