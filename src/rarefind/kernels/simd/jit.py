"""The numba decorators: compile on first use, say so, release the GIL, and cache where a cache is writable."""

import sys
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from rarefind.compute.progress import COMPILING, task

Function = TypeVar("Function", bound=Callable[..., Any])

# Every kernel may depend on these. `lanes` only passes the operations on, and constants do not know their module.
SIMD_FILES = ("intrinsics.py", "jit.py", "layout.py")


def kernel(function: Function) -> Function:
    """A compiled function from arrays to arrays."""
    return _compile_lazily(function)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered and fused, so that they vectorise. NaN and infinity keep their meaning."""
    return _compile_lazily(function, fastmath={"reassoc", "contract", "nsz"})


def bare_kernel(function: Function) -> Function:
    """A kernel that allocates nothing. It counts no references to arrays, so threads that share them do not contend."""
    return _compile_lazily(function, _nrt=False, no_cfunc_wrapper=True)


def inner_kernel(function: Function) -> Function:
    """A bare kernel that only kernels call. It has no entry from Python, which is most of a small kernel's code."""
    options = {"_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True, "error_model": "numpy"}
    return numba.extending.register_jitable(**options)(function)


def read_only(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A C-ordered, read-only view or copy: numba compiles afresh for every other layout and flag."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def _compile_lazily(function: Function, **options: Any) -> Function:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return np.errstate(all="ignore")(
            function
        )  # compiled code wraps and overflows in silence, and kernels rely on it
    options |= {"nogil": True, "error_model": "numpy"}
    # numba's cache watches a kernel's own file alone. The name, and so the cache entry, follows its callees' files.
    function.__qualname__ += _callee_stamp(function.__module__)
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # numba found no folder that it can write its cache to
        dispatcher._cache = _MachineCodeCache(function)
    return cast(Function, dispatcher)


class _MachineCodeCache(FunctionCache):
    """numba's own cache first imports all that a compilation might need, which takes longer than a small job.

    Stored machine code needs only the runtime that counts references. A compilation still loads the rest.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _callee_stamp(module: str) -> str:
    """A checksum of the SIMD layer, and of the kernel modules that `module` imports from, directly or not."""
    reached = [module]
    for name in reached:
        homes = {str(getattr(value, "__module__", "")) for value in vars(sys.modules[name]).values()}
        reached += sorted(home for home in homes if home.startswith("rarefind.kernels.") and home not in reached)
    files = {Path(str(sys.modules[name].__file__)) for name in reached[1:]}
    files |= {Path(__file__).with_name(name) for name in SIMD_FILES}
    return f"_{sum(map(_checksum, files)):x}"


@cache
def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())


class _Announcer(event.Listener):
    """Reports our compilations as progress. They nest, and numba's lock lets one thread compile at a time."""

    def __init__(self) -> None:
        self.depth = 0
        self.announcement = ExitStack()

    def on_start(self, compilation: event.Event) -> None:
        if self.depth == 0 and compilation.data["dispatcher"].py_func.__module__.startswith("rarefind."):
            self.announcement.enter_context(task(COMPILING))
        self.depth += 1

    def on_end(self, compilation: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.announcement.close()


event.register("numba:compile", _Announcer())
