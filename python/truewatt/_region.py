"""Named stretches of work."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from truewatt._errors import UsageError
from truewatt._native import begin, count, end

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_compiling() -> bool:
    """torch.compile takes this for a constant, and so leaves out whatever it guards."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and compiler.is_compiling()


class region:
    """A named stretch of work, as a context manager or a decorator. Within compiled code it does nothing."""

    def __init__(self, name: str, *, sync: bool = True) -> None:
        self._name = name
        self._sync = sync

    def __enter__(self) -> region:
        if not is_compiling():
            begin(self._name, self._sync)
        return self

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        if not is_compiling():
            end(self._name, self._sync)

    def count(self, unit: str, amount: float) -> None:
        """Adds to the work that the region has done, such as 512 tokens."""
        if not is_compiling():
            count(self._name, unit, amount)

    def __call__(self, function: _Function) -> _Function:
        """The region lasts as long as the work does, which for a coroutine or generator is longer than the call."""
        import inspect

        if inspect.isasyncgenfunction(function):
            raise UsageError(
                "an asynchronous generator cannot be decorated", "use 'with truewatt.region(...)' inside it"
            )

        async def awaiting(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return await function(*arguments, **keywords)

        def yielding(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return (yield from function(*arguments, **keywords))

        def calling(*arguments: Any, **keywords: Any) -> Any:
            if is_compiling():
                return function(*arguments, **keywords)
            with self:
                return function(*arguments, **keywords)

        is_generator = inspect.isgeneratorfunction(function)
        wrapper = awaiting if inspect.iscoroutinefunction(function) else yielding if is_generator else calling
        return cast(_Function, functools.wraps(function)(wrapper))
