#!/usr/bin/env python3
"""Runs clang-tidy on every file of a build, and remembers those that passed with their present content.

Usage: tidy.py BUILD_FOLDER
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "truewatt-tidy"


def jobs_of(build: Path) -> dict[Path, list[str]]:
    """One file per CMake target that includes all its sources, and the compiler's flags for it.

    clang-tidy spends nearly all its time in the standard headers, which it then reads once per target.
    """
    sources: dict[Path, list[str]] = {}
    flags: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        suffix = Path(entry["file"]).suffix.replace(".cxx", ".cpp")
        if suffix not in (".cpp", ".c") or "nanobind-static" in entry["command"]:
            continue
        words = shlex.split(entry["command"])
        output = words.index("-o")
        target = next(part for part in Path(words[output + 1]).parts if part.endswith(".dir"))
        # The static analyser looks into included sources only under this name.
        unit = build / "tidy" / f"UnifiedSource-{target}{suffix}"
        file = Path(entry["file"])
        own = re.findall(r'#include "(.*)"', file.read_text()) if file.parent.name == "Unity" else [file]
        sources.setdefault(unit, []).extend(
            f'#include "{one}"  // NOLINT(bugprone-suspicious-include)\n' for one in own
        )
        flags[unit] = words[:output]
    (build / "tidy").mkdir(exist_ok=True)
    for unit, lines in sources.items():
        unit.write_text("".join(lines))
    return flags


def check(unit: Path, compiler: list[str], settings: bytes) -> bool:
    """A pass is remembered by the whole preprocessed text, comments too, wherever the checkout lies."""
    text = subprocess.run([*compiler, "-E", "-C", "-P", str(unit)], capture_output=True, check=True).stdout
    key = (settings + " ".join(compiler).encode() + text).replace(bytes(ROOT), b"")
    passed = CACHE / hashlib.sha256(key).hexdigest()
    if passed.exists():
        return True
    flags = [flag for flag in compiler[1:] if not flag.startswith(("-Werror", "-fvect-cost-model", "-mtls-dialect"))]
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(unit), "--", *flags]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode == 0:
        passed.touch()
    else:
        print((done.stdout or done.stderr).decode(errors="replace"), flush=True)
    return done.returncode == 0


def main(build: str) -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    settings = version + (ROOT / ".clang-tidy").read_bytes()
    jobs = jobs_of(Path(build).resolve())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda unit: check(unit, jobs[unit], settings), jobs))
    print(f"clang-tidy: {results.count(False)} of {len(results)} targets have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
