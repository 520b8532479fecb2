"""The product as users get it, used away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evidence.program import BUILD, PROGRAM, ROOT
from harness import counts, output_of, plain_build, simulated

pytestmark = plain_build
EXAMPLES = ROOT / "examples"


def assert_main_job_runs(program):
    output_of(program, "run", "--simulate", "a100", "-o", "job.twr", "--", BUILD / "bin" / "nvtx-user")
    assert counts(json.loads(output_of(program, "analyze", "job.twr", "--json", "-")))["aten::mm"] == 4
    hook = output_of(program, "run", "--simulate", "a100", "printenv", "NVTX_INJECTION64_PATH")
    assert hook.startswith(str(Path.cwd()))


def test_the_examples_build_against_an_installation_and_run(tmp_path, monkeypatch):
    prefix = tmp_path / "prefix"
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib/pkgconfig"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(prefix / "lib"))
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}:{os.environ['PATH']}")
    flags = output_of("pkg-config", "--cflags", "--libs", "truewatt-measure").split()
    for name in ("regions", "measure"):
        output_of("cc", "-std=c99", "-Wall", "-Werror", EXAMPLES / f"{name}.c", "-o", name, *flags)
    output_of("gfortran", prefix / "include/truewatt/truewatt.f90", EXAMPLES / "regions.f90", "-o", "fortran", *flags)
    output_of("cmake", "-S", EXAMPLES, "-B", "cpp", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release")
    output_of("cmake", "--build", "cpp")

    assert counts(simulated("cpp/regions")[0]) == {"step": 5, "sort": 5}
    assert "[SIMULATED]" in output_of("cpp/measure", "simulate=a100")
    assert counts(simulated(EXAMPLES / "regions.sh")[0]) == {"compress": 1}
    assert simulated("./fortran")[0]["regions"][0]["work"][0]["amount"] == 2 * 600**3
    result, done = simulated("./regions")
    series = result["regions"][0]
    assert series["work"][0]["per_unit"]["energy_j"] == pytest.approx(series["energy_j"] / 5e8)
    assert series["gflops_per_w"] == pytest.approx(0.5 / series["energy_j"]) and "GFLOP/s per W" in done.stderr


def test_the_cuda_example_compiles():
    nvcc = next(Path(sys.prefix).glob("lib/*/site-packages/nvidia/*/bin/nvcc"), shutil.which("nvcc"))
    output_of(nvcc, "-c", EXAMPLES / "regions.cu", f"-I{ROOT / 'include'}")
    assert "truewatt_begin_synced" in output_of("nm", "regions.o")


def test_the_debian_package(tmp_path):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("truewatt_*.deb")
    assert "libsqlite3-0" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("dpkg-deb", "--extract", package, "unpacked")
    assert_main_job_runs(tmp_path / "unpacked/usr/bin/truewatt")
    assert "\\-\\-kernels" in Path("unpacked/usr/share/man/man1/truewatt.1").read_text()


def test_the_wheel_in_a_fresh_environment(tmp_path):
    # Built beside the development build and with its flags, so that the compiler cache serves it.
    settings = [f"--config-settings={one}" for one in ("build-dir=build/wheel", "cmake.define.TRUEWATT_WERROR=ON")]
    output_of(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-build-isolation",
        *settings,
        ROOT,
        env={**os.environ, "CC": "cc", "CXX": "c++"},
    )
    output_of(sys.executable, "-m", "venv", "fresh")
    output_of("fresh/bin/pip", "install", "--no-index", *tmp_path.glob("truewatt-*.whl"))
    assert_main_job_runs(tmp_path / "fresh/bin/truewatt")
    assert "each (items)" in output_of("fresh/bin/python", EXAMPLES / "regions.py", "a100")
    assert list(tmp_path.glob("fresh/lib/*/site-packages/truewatt/py.typed"))


@pytest.mark.parametrize(
    ("line", "offered"),
    [("an", ["analyze"]), ("run --ker", ["--kernels"]), ("run --simulate v1", ["v100"]), ("mark b", ["begin"])],
)
def test_bash_completes(line, offered):
    Path("completion").write_text(output_of(PROGRAM, "manual", "bash"))
    script = f"""source completion; COMP_WORDS=(truewatt {line}); COMP_CWORD={len(line.split())}
        _truewatt; echo "${{COMPREPLY[@]}}" """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == offered
