import subprocess
import sys

import pytest

from rarefind import InputError
from rarefind.compute import memory
from rarefind.compute.memory import require_memory

MB = 10**6
V1_NO_LIMIT = 2**63 - 4096


def v1(limit, used, cache=0):
    statistics = f"cache 1\ntotal_inactive_file {cache}\n"
    return {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": used, "memory.stat": statistics}


def v2(limit, used, cache=0):
    statistics = f"anon 1\nactive_file {cache // 2}\ninactive_file {cache // 2}\n"
    return {"memory.max": limit, "memory.current": used, "memory.stat": statistics}


@pytest.mark.parametrize(
    ("membership", "groups"),
    [
        ("0::/\n", {".": v2(500 * MB, 300 * MB)}),
        ("0::/jobs/7/step\n", {"jobs/7/step": v2("max", 100 * MB), "jobs/7": v2(300 * MB, 100 * MB)}),
        ("0::/job\n", {"job": v2(500 * MB, 500 * MB, cache=200 * MB)}),
        ("5:cpu:/other\n4:memory:/docker/abc\n0::/\n", {"memory": v1(500 * MB, 400 * MB, cache=100 * MB)}),
        ("4:memory,hugetlb:/job\n", {"memory/job": v1(300 * MB, 100 * MB), "memory": v1(V1_NO_LIMIT, 900 * MB)}),
    ],
    ids=["v2 container", "v2 limit on a parent", "v2 full of file cache", "v1 container", "v1 job"],
)
def test_a_control_group_that_leaves_200_mb_counts(membership, groups, tmp_path, monkeypatch):
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / group / name).write_text(f"{content}".strip() + "\n")
    (tmp_path / "own").write_text(membership)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    require_memory(199 * MB, "Sorting")
    with pytest.raises(InputError, match=r"0\.2 GB is free under the limit of this container or job"):
        require_memory(201 * MB, "Sorting")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_a_limit_on_the_address_space_counts():
    code = """
import psutil
from rarefind.compute.memory import require_memory
process = psutil.Process()
limit = process.memory_info().vms + 200 * 10**6
process.rlimit(psutil.RLIMIT_AS, (limit, limit))
require_memory(150 * 10**6, "Little")
require_memory(250 * 10**6, "Much")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "Much needs about 0.2 GB of memory and 0.2 GB is free under this process's limit" in done.stderr
