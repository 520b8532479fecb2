"""A region around each call of a function."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from truewatt._errors import UsageError
from truewatt._native import region


def within(its_region: region, function: Callable[..., Any]) -> Callable[..., Any]:
    """The region lasts as long as the work does, which for a coroutine or generator is longer than the call."""
    if inspect.isasyncgenfunction(function):
        raise UsageError("an asynchronous generator cannot be decorated", "use 'with truewatt.region(...)' inside it")

    async def awaiting(*arguments: Any, **keywords: Any) -> Any:
        with its_region:
            return await function(*arguments, **keywords)

    def yielding(*arguments: Any, **keywords: Any) -> Any:
        with its_region:
            return (yield from function(*arguments, **keywords))

    def calling(*arguments: Any, **keywords: Any) -> Any:
        with its_region:
            return function(*arguments, **keywords)

    if inspect.iscoroutinefunction(function):
        return functools.wraps(function)(awaiting)
    return functools.wraps(function)(yielding if inspect.isgeneratorfunction(function) else calling)
