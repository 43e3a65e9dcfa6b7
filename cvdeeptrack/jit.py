"""How kernels are compiled: cached on disk, and with the GIL released unless they are brief."""

from __future__ import annotations

import functools
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf": float frames may hold both, and kernels must be able to test for them.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


@functools.cache
def _fingerprint(module: str) -> int:
    """A checksum of the module's source and of the project's modules that it imports from."""
    members = vars(sys.modules[module])
    sources = {getattr(getattr(member, "_defn", member), "__module__", None) for member in members.values()}
    ours = sorted(str(name) for name in sources - {module} if str(name).startswith("cvdeeptrack."))
    seed = zlib.crc32(repr([_fingerprint(name) for name in ours]).encode())
    return zlib.crc32(Path(members["__file__"]).read_bytes(), seed)


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls."""
    # Numba's cache watches only the kernel's own file, so an upgrade of a callee would go unnoticed.
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    try:
        return cast(Function, numba.njit(cache=True, nogil=nogil, **_OPTIONS)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return cast(Function, numba.njit(nogil=nogil, **_OPTIONS)(function))


def brief_kernel(function: Function) -> Function:
    """A kernel of microseconds. It keeps the GIL: getting that back from another thread takes longer."""
    return kernel(function, nogil=False)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call; with no Python wrapper it compiles sooner."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


class _CompileNotice(event.Listener):
    shown = False

    def on_start(self, event: Any) -> None:
        module = event.data["dispatcher"].py_func.__module__ or ""
        if not self.shown and module.startswith("cvdeeptrack"):
            self.shown = True
            print("cvdeeptrack: compiling for this CPU; later runs start at once.", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
