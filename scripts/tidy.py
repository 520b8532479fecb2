#!/usr/bin/env python3
"""Runs clang-tidy on every file of a build, and remembers those that passed with their present content.

Usage: tidy.py BUILD_FOLDER
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "truewatt-tidy"


def fingerprint(entry: dict[str, str], settings: bytes) -> str:
    """Covers the file with all that it includes, comments too, wherever the checkout lies."""
    words = shlex.split(entry["command"])
    output = words.index("-o")
    command = [*words[:output], *words[output + 2 :], "-E", "-C", "-P"]
    text = subprocess.run(command, cwd=entry["directory"], capture_output=True, check=True).stdout
    return hashlib.sha256((settings + entry["command"].encode() + text).replace(bytes(ROOT), b"")).hexdigest()


def check(entry: dict[str, str], build: str, settings: bytes) -> bool:
    passed = CACHE / fingerprint(entry, settings)
    if passed.exists():
        return True
    done = subprocess.run(["clang-tidy", "--quiet", "-p", build, entry["file"]], capture_output=True, check=False)
    if done.returncode == 0:
        passed.touch()
    else:
        print((done.stdout or done.stderr).decode(errors="replace"), flush=True)
    return done.returncode == 0


def main(build: str) -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    settings = version + (ROOT / ".clang-tidy").read_bytes()
    entries = json.loads((Path(build) / "compile_commands.json").read_text())
    entries = [entry for entry in entries if entry["file"].endswith((".cpp", ".c"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda entry: check(entry, build, settings), entries))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
