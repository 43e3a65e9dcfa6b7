"""Where torch code runs, and its isolation from the caller's torch state."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from collections.abc import Iterator

import torch

from ..errors import InputError
from ..params import Params, setting


class NetworkParams(Params):
    device: str = setting(
        "auto",
        'Where the networks run: "auto" (CUDA if present), "cpu", "cuda" or "cuda:1".',
        choices=("auto", "cpu", "cuda"),
        pattern=r"cuda:[0-9]{1,2}",
    )
    seed: int = setting(0, "Seeds the tracker's own random numbers at each init.", 0, 2**63 - 1)


def resolve_device(name: str) -> torch.device:
    """The device that a checked `device` setting names."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"device={name!r} is not available: this torch {cause}. Use device='cpu' or 'auto'.")
    index = int(name.partition(":")[2] or torch.cuda.current_device())
    last = torch.cuda.device_count() - 1
    if index > last:
        raise InputError(f"device={name!r} is not available: the last GPU is 'cuda:{last}'.")
    return torch.device("cuda", index)


# torch.set_num_threads also sets the count that every thread starts with, so trackers in parallel threads
# would leave each other's value behind. These two functions of torch's own runtimes touch one thread only.
_runtime = ctypes.PyDLL(torch._C.__file__)
_set_openmp_threads = getattr(_runtime, "omp_set_num_threads", torch.set_num_threads)
_swap_mkl_threads = getattr(_runtime, "MKL_Set_Num_Threads_Local", lambda count: count)


class _Float32Default:
    """The default dtype is process-wide, so the last thread to leave is the one to restore it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.callers = torch.float32

    def needed(self) -> bool:
        return torch.get_default_dtype() != torch.float32 or self.users > 0

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.callers = torch.get_default_dtype()
            self.users += 1
            torch.set_default_dtype(torch.float32)

    def __exit__(self, *error: object) -> None:
        with self.lock:
            torch.set_default_dtype(self.callers if self.users == 1 else torch.float32)
            self.users -= 1


_float32_default = _Float32Default()


@contextlib.contextmanager
def torch_guard() -> Iterator[None]:
    """Run torch on one thread, in float32, with gradients off (`torch.enable_grad()` works inside).

    The operations are too small to gain from a second thread. One thread also gives the same bits on any
    thread count, never spins beside a busy process, and avoids OpenMP's pool, which does not survive a fork.
    """
    with contextlib.ExitStack() as restore:
        threads = torch.get_num_threads()  # Also runs torch's set-up of a new thread, which resets the count.
        restore.callback(_set_openmp_threads, threads)
        _set_openmp_threads(1)
        restore.callback(_swap_mkl_threads, _swap_mkl_threads(1))
        if torch.is_inference_mode_enabled():
            restore.enter_context(torch.inference_mode(False))
        restore.enter_context(torch.set_grad_enabled(False))
        for kind in ("cpu", "cuda"):
            if torch.is_autocast_enabled(kind):
                restore.enter_context(torch.autocast(kind, enabled=False))
        if _float32_default.needed():
            restore.enter_context(_float32_default)
        if torch.empty(0).device.type != "cpu":
            restore.enter_context(torch.device("cpu"))
        yield
