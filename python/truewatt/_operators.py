"""Captures the operators of one PyTorch step, in a form that can be run again."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch.optim import optimizer as optimizers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.module_tracker import ModuleTracker

OUTSIDE_MODULES = "(no module)"


def _copy_of(tensor: Any) -> Any:
    """With its strides and its values, since both change what an operator costs."""
    tensor = tensor.detach()
    if tensor.layout != torch.strided or tensor.is_nested or tensor.numel() == 0:
        return tensor.clone()
    extent = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return tensor.as_strided((extent,), (1,)).clone().as_strided(tensor.shape, tensor.stride())


def _signature_of(value: Any) -> Hashable:
    if not isinstance(value, torch.Tensor):
        return float if isinstance(value, float) else repr(value)
    is_plain = value.layout == torch.strided and not value.is_nested
    return (tuple(value.shape), value.stride(), value.dtype, value.device) if is_plain else id(value)


def _without_writes(operator: Any) -> Any:
    """Thousands of updates in place would leave zeros or infinities, which draw other power."""
    name = operator.overloadpacket.__name__
    packet = getattr(torch.ops.aten, name[:-1], None) if operator.namespace == "aten" and name.endswith("_") else None
    twin = getattr(packet, operator._overloadname, None)
    takes_the_same = twin is not None and [a.name for a in twin._schema.arguments] == [
        a.name for a in operator._schema.arguments
    ]
    return twin if takes_the_same and name not in ("copy_", "fill_", "zero_") else operator


def _does_work(operator: Any) -> bool:
    """Alone, a collective would wait for ever."""
    name = operator.overloadpacket.__name__
    is_other = "c10d" in operator.namespace or operator.namespace in ("profiler", "prim")
    changes_only_shape = operator.is_view or torch.Tag.inplace_view in operator.tags or name == "_unsafe_view"
    return not (is_other or changes_only_shape or "empty" in name or name in ("record_stream", "set_", "resize_"))


class Operator:
    """One with given shapes."""

    def __init__(self, operator: Any, arguments: Any, keywords: Any) -> None:
        self.name = f"{operator.namespace}::{operator.overloadpacket.__name__}"
        self.shapes = [list(v.shape) for v in tree_leaves(arguments) if isinstance(v, torch.Tensor) and not v.is_nested]
        self.calls: Counter[tuple[str, str]] = Counter()  # by module and phase
        arguments, keywords = tree_map_only(torch.Tensor, _copy_of, (arguments, keywords))
        arguments, keywords = tree_map_only(torch.Generator, torch.Generator.clone_state, (arguments, keywords))
        self.replay: Callable[[], object] = functools.partial(_without_writes(operator), *arguments, **keywords)


class _Capture(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, modules: Any) -> None:
        super().__init__()
        self.modules = modules
        self.in_optimizer = False
        self.operators: dict[Hashable, Operator] = {}

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if _does_work(operator):
            key = operator, *keywords, *map(_signature_of, tree_leaves((arguments, keywords)))
            if key not in self.operators:
                self.operators[key] = Operator(operator, arguments, keywords)
            module = max(self.modules.parents - {"Global"}, key=lambda name: name.count("."), default=OUTSIDE_MODULES)
            is_update = self.in_optimizer and not torch.is_grad_enabled()  # A closure turns them on again.
            phase = "backward" if self.modules.is_bw else "optimizer" if is_update else "forward"
            self.operators[key].calls["(optimizer)" if phase == "optimizer" else module, phase] += 1
        return operator(*arguments, **keywords)


def capture(step: Callable[[], object]) -> list[Operator]:
    with ModuleTracker() as modules, _Capture(modules) as seen:
        before = optimizers.register_optimizer_step_pre_hook(lambda *_: setattr(seen, "in_optimizer", True))
        after = optimizers.register_optimizer_step_post_hook(lambda *_: setattr(seen, "in_optimizer", False))
        with before, after:
            step()
    return list(seen.operators.values())
