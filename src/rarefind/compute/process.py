"""What polars needs from the process: a thread limit before it starts, and no use after a fork.

The package imports this module first of all, so it loads nothing heavy.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from rarefind.errors import InputError

POLARS_POOL_THREAD = r"polars-\d|async-executor|tokio-"  # how its three pools name their threads

_polars_was_running = False  # at the latest fork
_polars_is_broken = False


def prepare_process() -> None:
    """Pass ``RAREFIND_THREADS`` on to polars, unless it has a limit of its own, and start to watch for forks."""
    with suppress(InputError):  # a bad setting is reported by the first work that needs it, and not by an import
        n_threads = threads_from_environment()
        if n_threads is not None:
            os.environ.setdefault("POLARS_MAX_THREADS", str(n_threads))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_child=_after_fork)


def threads_from_environment() -> int | None:
    """The value of ``RAREFIND_THREADS``, if it is set."""
    setting = os.environ.get("RAREFIND_THREADS", "").strip()
    if not setting:
        return None
    if not (setting.isdecimal() and int(setting) > 0):
        raise InputError(f"RAREFIND_THREADS must be a whole number from 1, not {setting!r}")
    return int(setting)


def require_polars() -> None:
    """Raise an `InputError` in a forked child, where polars would wait for ever for its parent's threads."""
    if _polars_is_broken:
        raise InputError(
            "this process was forked from one that had used polars, whose threads do not survive a fork; "
            'start it with multiprocessing.get_context("spawn"), or use threads'
        )


def require_polars_for(data: object) -> None:
    """`require_polars`, if `data` belongs to polars. Code that takes plain arrays works in any child."""
    if type(data).__module__.startswith("polars."):
        require_polars()


def _before_fork() -> None:
    global _polars_was_running
    _polars_was_running = "polars" in sys.modules and _has_polars_threads()


def _after_fork() -> None:
    global _polars_is_broken
    if _polars_was_running:
        _polars_is_broken = True


def _has_polars_threads() -> bool:
    """polars starts its threads on first use, so a child of a process that has only imported it is sound."""
    tasks = Path("/proc/self/task")
    if not tasks.is_dir():
        return True  # only Linux names the threads, and only there is a fork without an exec safe at all
    for task in tasks.iterdir():
        with suppress(OSError):  # the thread has just ended
            if re.match(POLARS_POOL_THREAD, (task / "comm").read_text(errors="replace")):
                return True
    return False
