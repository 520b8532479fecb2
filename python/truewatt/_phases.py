"""Marks the phases of PyTorch's training steps. `run --torch` uses a copy of this file, so it imports only torch."""

from __future__ import annotations

import atexit
import functools
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import torch
from torch.optim import optimizer as optimizers
from torch.utils.data.dataloader import _BaseDataLoaderIter

Mark = Callable[[str, int, int], object]
ANCHOR_LASTS_NS = 5_000_000_000  # events tell their distance in single precision


def _now_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class _DeviceClock:
    """Tells when a GPU got as far as a point in its queue, without ever waiting for that."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self.anchor_ns = 0
        self.anchor: Any = None
        self.idle_stream = backend.Stream()

    def stamp(self) -> tuple[Any, Any, int]:
        if self.anchor is None or _now_ns() - self.anchor_ns > ANCHOR_LASTS_NS:
            # On a stream with no work, an event happens at once.
            self.anchor = self.backend.Event(enable_timing=True)
            self.anchor.record(self.idle_stream)
            self.anchor.synchronize()
            self.anchor_ns = _now_ns()
        event = self.backend.Event(enable_timing=True)
        event.record()
        return event, self.anchor, self.anchor_ns


class Phases:
    """Each phase lasts until the next begins, or until its call returns. A process has one, which its users share."""

    def __init__(self) -> None:
        self._marks: list[Mark] = []
        self._undo: list[Callable[[], object]] = []
        self._start_afresh()
        self._wrap(_BaseDataLoaderIter, "__next__", "data")
        self._wrap(torch.autograd, "backward", "backward")
        self._undo.append(optimizers.register_optimizer_step_pre_hook(self._before_optimizer).remove)
        self._undo.append(optimizers.register_optimizer_step_post_hook(self._after_optimizer).remove)
        atexit.register(self.flush)

    @staticmethod
    def join(mark: Mark) -> Phases:
        phases: Phases = getattr(torch.autograd.backward, "phases", None) or Phases()
        phases._marks.append(mark)
        return phases

    def leave(self) -> None:
        """The last to leave puts back all that was changed."""
        self.flush()
        self._marks.pop()
        if not self._marks:
            atexit.unregister(self.flush)
            for undo in self._undo:
                undo()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._thread = threading.get_ident()
        self._clocks: dict[tuple[Any, int], _DeviceClock] = {}
        self._waiting: deque[tuple[str, Any, Any]] = deque()
        self._since: Any = None  # when the forward pass began, or else the phase before it ended
        self._in_forward = False
        self._step_start: Any = None
        self._has_gradients = False
        self._depth = 0
        self._optimizer_depth = 0

    def _is_its_turn(self) -> bool:
        if os.getpid() != self._process:  # a rank that was forked
            self._start_afresh()
        return threading.get_ident() == self._thread

    def _stamp(self) -> Any:
        """Nanoseconds, or an event that will tell them. Nothing while a graph is being captured."""
        for backend in (torch.cuda, torch.xpu):
            if backend.is_initialized():
                if backend is torch.cuda and backend.is_current_stream_capturing():
                    return None
                key = backend, backend.current_device()
                if key not in self._clocks:
                    self._clocks[key] = _DeviceClock(backend)
                return self._clocks[key].stamp()
        return _now_ns()

    def _add(self, name: str, start: Any, end: Any) -> None:
        if start is not None and end is not None:
            self._waiting.append((name, start, end))
            self.flush(wait=False)

    def flush(self, wait: bool = True) -> None:
        """Marks the phases that the GPU has finished."""
        while self._waiting and os.getpid() == self._process:
            name, *stamps = self._waiting[0]
            for stamp in stamps:
                if wait and not isinstance(stamp, int):
                    stamp[0].synchronize()
            if not all(isinstance(stamp, int) or stamp[0].query() for stamp in stamps):
                return
            self._waiting.popleft()
            self._marks[-1](
                name, *(s if isinstance(s, int) else s[2] + round(1e6 * s[1].elapsed_time(s[0])) for s in stamps)
            )

    def begin_forward(self) -> None:
        if self._is_its_turn() and self._depth == 0 and not self._in_forward and torch.is_grad_enabled():
            self._since, self._in_forward = self._stamp(), True

    def _begin(self, name: str) -> Any:
        self._depth += 1
        now = self._stamp()
        if name == "backward":
            self._add("forward", self._since, now)
            self._has_gradients = True
            if self._step_start is None:
                self._step_start = now if self._since is None else self._since
        elif not self._has_gradients:  # Any batch before this one was for evaluation.
            self._step_start, self._optimizer_depth = now, 0
        return now

    def _end(self, name: str, start: Any) -> None:
        self._depth -= 1
        self._since, self._in_forward = self._stamp(), False
        self._add(name, start, self._since)

    def _wrap(self, owner: Any, attribute: str, name: str) -> None:
        original = getattr(owner, attribute)

        @functools.wraps(original)
        def marked(*arguments: Any, **keywords: Any) -> Any:
            if torch.compiler.is_compiling() or self._depth > 0 or not self._is_its_turn():
                return original(*arguments, **keywords)
            if name == "data" and not torch.is_grad_enabled():
                self._since = None
                return original(*arguments, **keywords)
            start = self._begin(name)
            try:
                result = original(*arguments, **keywords)
            except BaseException:  # which is also how a loader ends
                self._depth -= 1
                raise
            self._end(name, start)
            return result

        marked.phases = self  # type: ignore[attr-defined]
        setattr(owner, attribute, marked)
        self._undo.append(lambda: setattr(owner, attribute, original))

    def _before_optimizer(self, optimizer: Any, arguments: Any, keywords: Any) -> None:
        if torch.compiler.is_compiling() or not self._is_its_turn():
            return
        self._optimizer_depth += 1  # One step may call another.
        if self._optimizer_depth == 1:
            self._since, self._in_forward = self._stamp(), False

    def _after_optimizer(self, optimizer: Any, arguments: Any, keywords: Any) -> None:
        if torch.compiler.is_compiling() or not self._is_its_turn():
            return
        self._optimizer_depth = max(self._optimizer_depth - 1, 0)
        if self._optimizer_depth > 0:
            return
        # With a closure, the passes that it ran have been marked, and this is the rest.
        start, self._since = self._since, self._stamp()
        self._add("optimizer", start, self._since)
        self._add("step", self._step_start, self._since)
        self._step_start, self._has_gradients = None, False
