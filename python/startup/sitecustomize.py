"""`truewatt run --torch` puts this first on Python's path. It marks training steps once the program imports torch."""

import ctypes
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))


def start_marking() -> None:
    mark = ctypes.CDLL(os.path.join(FOLDER, "..", "libtruewatt-torch.so")).truewatt_torch_region
    mark.argtypes = ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64
    spec: Any = importlib.util.spec_from_file_location("_truewatt_phases", os.path.join(FOLDER, "_truewatt_phases.py"))
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)  # torch.compile looks it up
    spec.loader.exec_module(module)
    module.Phases.join(lambda name, start_ns, end_ns: mark(name.encode(), start_ns, end_ns))


class TorchFinder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != "torch":
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, others), None)
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_mark(module: Any) -> None:
            load(module)
            try:
                start_marking()
            except Exception as error:  # The program must run all the same.
                print(f"truewatt: --torch cannot mark this PyTorch, and needs 2.4 or later: {error}", file=sys.stderr)

        spec.loader.exec_module = load_and_mark
        return spec


def run_hidden_sitecustomize() -> None:
    """The program's Python may have one of its own."""
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", sys.path)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
sys.meta_path.insert(0, TorchFinder())
run_hidden_sitecustomize()
