"""The layer check must be able to fail."""

import subprocess

import pytest

from evidence.program import ROOT


def check(source):
    return subprocess.run([ROOT / "scripts/check_layers.py", source], capture_output=True, text=True)


@pytest.mark.parametrize(("used", "status"), [("core/base/error.hpp", 0), ("sensors/gpu/nvml_api.hpp", 1)])
def test_includes_in_sub_folders_are_checked(tmp_path, used, status):
    (tmp_path / "estimate/model").mkdir(parents=True)
    (tmp_path / "estimate/model/grid.hpp").write_text(f'#include "{used}"\n')
    done = check(tmp_path)
    assert done.returncode == status
    assert ("estimate/model/grid.hpp may not include from sensors/" in done.stdout) == bool(status)


def test_a_crowded_folder_is_named(tmp_path):
    (tmp_path / "core").mkdir()
    for number in range(30):
        (tmp_path / f"core/file{number}.hpp").touch()
    assert "core has 30 files" in check(tmp_path).stdout
