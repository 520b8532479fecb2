"""Waits for the GPU work of the frameworks that the program has imported. It never starts one, or a context."""

import os
import sys
from collections.abc import Callable
from typing import Any


def _torch(torch: Any) -> bool:
    waited = False
    if torch.cuda.is_initialized():
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError("a wait would break the graph that is being captured")
        has_context = getattr(torch._C, "_cuda_hasPrimaryContext", lambda gpu: gpu == torch.cuda.current_device())
        for gpu in filter(has_context, range(torch.cuda.device_count())):
            torch.cuda.synchronize(gpu)
        waited = True
    if hasattr(torch, "xpu") and torch.xpu.is_initialized():
        torch.xpu.synchronize()
        waited = True
    return waited


def _jax(jax: Any) -> bool:
    if not sys.modules["jax._src.xla_bridge"].backends_are_initialized():
        return False
    jax.block_until_ready(jax.live_arrays())
    jax.effects_barrier()
    return True


def _cupy(cupy: Any) -> bool:
    if not cupy.cuda.driver.ctxGetCurrent():
        return False
    if cupy.cuda.get_current_stream().is_capturing():
        raise RuntimeError("a wait would break the graph that is being captured")
    cupy.cuda.Device().synchronize()
    return True


_FRAMEWORKS = {"torch": _torch, "jax": _jax, "cupy": _cupy}

# Those who mark regions only once the GPU has timed them.
late_markers: set[Callable[[], None]] = set()


def _forget_inherited() -> None:
    """A wait in a forked child would hang, as the parent's threads are gone. Only torch knows that by itself."""
    for name in set(_FRAMEWORKS) & set(sys.modules) - {"torch"}:
        del _FRAMEWORKS[name]
    late_markers.clear()


os.register_at_fork(after_in_child=_forget_inherited)


def steps_are_marked() -> bool:
    """By `run --torch` or `watch`, so that a trainer's callback must not do it again."""
    autograd = sys.modules.get("torch.autograd")
    return autograd is not None and hasattr(autograd.backward, "phases")


def flush_late_marks() -> None:
    for flush in late_markers:
        flush()


def wait_for_gpus(is_begin: bool) -> bool:
    """Whether a mark made now can count as synchronised.

    A framework that has not started has queued nothing, which is enough at a begin. If none has started by the end,
    the GPU's work, if there is any, comes from elsewhere.
    """
    waited = []
    for name, wait in _FRAMEWORKS.items():
        try:
            if (framework := sys.modules.get(name)) is not None:
                waited.append(wait(framework))
        except Exception:  # The program meets its own GPU errors at its next call.
            return False
    return any(waited) or (is_begin and bool(waited))
