"""The Rust crate, through cargo."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from evidence.program import BUILD, ROOT
from harness import WORK, assert_refused, counts, output_of, plain_build, simulated

pytestmark = plain_build
CRATE = ROOT / "rust"


@pytest.fixture(autouse=True)
def toolchain(monkeypatch):
    if not shutil.which("cargo"):
        monkeypatch.setenv("PATH", f"{Path.home() / '.cargo/bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("TRUEWATT_LIB_DIR", str(BUILD / "lib"))
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    monkeypatch.setenv("CARGO_TARGET_DIR", str(BUILD / "rust"))


def cargo(*arguments, crate=CRATE):
    return output_of("cargo", *arguments, cwd=crate)


def test_its_own_tests_pass_and_measure_known_power(standin, monkeypatch):
    monkeypatch.setenv("STANDIN_WORK", WORK)
    assert "known_power_is_measured ... ok" in cargo("test", "--test", "api", "--", "--include-ignored")
    assert "measure (line" in cargo("test", "--doc")


def test_it_is_formatted_and_clean_and_has_the_version_of_the_libraries(monkeypatch):
    cargo("fmt", "--check")
    cargo("clippy", "--all-targets", "--", "-D", "warnings")
    cargo("clippy", "--all-targets", "--no-default-features", "--", "-D", "warnings")
    version = re.search(r"truewatt VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert f'\nversion = "{version}"\n' in (CRATE / "Cargo.toml").read_text()


def test_the_example_gives_a_region_its_known_energy(standin):
    cargo("build", "--example", "measure")
    command = [BUILD / "rust/debug/examples/measure", WORK, "0", "300", "1"]
    (region,) = json.loads(output_of(*command))["regions"]
    assert region["energy_j"] == pytest.approx(300 + 72 * (region["duration_s"] - 1), rel=0.03)
    standin.set("init=9")
    assert_refused(subprocess.run(command, capture_output=True, text=True), 1, "no power sensor")


def test_a_dependent_finds_the_library_by_pkg_config_and_marks_under_run(monkeypatch):
    monkeypatch.delenv("TRUEWATT_LIB_DIR")
    monkeypatch.setenv("CARGO_TARGET_DIR", "target")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(Path.cwd()))
    Path("truewatt.pc").write_text(f"libdir={BUILD / 'lib'}\nName: truewatt\nDescription: marks\nVersion: 0\n")
    Path("Cargo.toml").write_text(f"""
        [package]
        name = "user"
        version = "0.0.0"
        edition = "2021"
        [dependencies]
        truewatt = {{ path = "{CRATE}", default-features = false }}""")
    Path("build.rs").write_text(
        re.search(r"```rust\n(// build.rs.*?)```", (ROOT / "docs/rust.md").read_text(), re.S)[1]
    )
    Path("src").mkdir()
    Path("src/main.rs").write_text('fn main() { for _ in 0..4 { let _region = truewatt::region("step"); } }')
    cargo("build", crate=".")
    assert counts(simulated("target/debug/user")[0]) == {"step": 4}
    assert "truewatt-measure" not in output_of("ldd", "target/debug/user")
