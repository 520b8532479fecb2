"""Named stretches of work."""

from __future__ import annotations

import functools
from collections.abc import Callable
from sys import modules
from typing import Any, TypeVar, cast

from truewatt._errors import UsageError
from truewatt._native import Marks

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_compiling() -> bool:
    """torch.compile takes this for a constant, and so leaves out whatever it guards."""
    compiler = modules.get("torch.compiler")
    return compiler is not None and compiler.is_compiling()


class _NoMarks:
    """Plain Python, which torch.compile can see through."""

    def __enter__(self) -> _NoMarks:
        return self

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        pass

    def count(self, unit: str, amount: float) -> None:
        pass

    def __call__(self, function: _Function) -> _Function:
        return function


def region(name: str, *, sync: bool = True) -> Marks:
    """A named stretch of work, as a context manager or a decorator. Within compiled code it does nothing."""
    if "torch" in modules and is_compiling():
        return _NoMarks()  # type: ignore[return-value]
    return Marks(name, sync)


def within(marks: Marks, function: _Function) -> _Function:
    """The region lasts as long as the work does, which for a coroutine or generator is longer than the call."""
    import inspect

    if inspect.isasyncgenfunction(function):
        raise UsageError("an asynchronous generator cannot be decorated", "use 'with truewatt.region(...)' inside it")

    async def awaiting(*arguments: Any, **keywords: Any) -> Any:
        with marks:
            return await function(*arguments, **keywords)

    def yielding(*arguments: Any, **keywords: Any) -> Any:
        with marks:
            return (yield from function(*arguments, **keywords))

    def calling(*arguments: Any, **keywords: Any) -> Any:
        if is_compiling():
            return function(*arguments, **keywords)
        with marks:
            return function(*arguments, **keywords)

    is_generator = inspect.isgeneratorfunction(function)
    wrapper = awaiting if inspect.iscoroutinefunction(function) else yielding if is_generator else calling
    return cast(_Function, functools.wraps(function)(wrapper))
