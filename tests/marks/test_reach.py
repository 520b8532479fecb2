"""Marks arrive under limits, from other users and from containers."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from evidence.program import BUILD, PROGRAM
from harness import codes, counts, plain_build, simulated, truewatt, wait_until

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="other users and namespaces need root")
# More processes than there are rings, and then threads that live while the reader looks.
MARKS = "{0} threads 4 30 5; for i in $(seq 60); do {0} threads 10 1 1; done"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
OWN_SHM = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /dev/shm && exec "$@"', "sh"]


@pytest.fixture
def marking(monkeypatch):
    """A command that marks 1,200 regions, and that any user may run."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        shutil.copy(BUILD / "lib/libtruewatt.so.0", folder)
        monkeypatch.setenv("LD_LIBRARY_PATH", folder)
        yield ["sh", "-c", MARKS.format(shutil.copy(BUILD / "bin/marker", folder))]


def assert_all_arrive(result, done):
    assert counts(result) == {"work": 1200}, done.stderr
    assert not {"lost_marks", "unbalanced_marks"} & codes(result)


@plain_build
@pytest.mark.parametrize("limit", ["-v 1000000", "-f 500000", "-f 10000"])
@pytest.mark.parametrize("on_truewatt", [False, True])
def test_under_limits(marking, limit, on_truewatt):
    limited = ["bash", "-c", f'ulimit {limit}; exec "$@"', "bash"]
    if on_truewatt:
        words = [*limited, PROGRAM, "run", "--simulate", "v100", "-o", "a.twr", "--", *marking]
        subprocess.run(words, check=True, capture_output=True)
        done = truewatt("analyze", "a.twr", "--json", "-")
        assert_all_arrive(json.loads(done.stdout), done)
    else:
        assert_all_arrive(*simulated(*limited, *marking))


@as_root
@plain_build
@pytest.mark.parametrize(
    "inside",
    [NOBODY, ["unshare", "-pf"], ["unshare", "-pfn", "--mount-proc", *NOBODY], [*OWN_SHM, *NOBODY]],
    ids=["user", "pids", "pids, network and user", "mounts and user"],
)
def test_from_another_user_or_namespace(marking, inside):
    assert_all_arrive(*simulated(*inside, *marking))


@as_root
def test_under_sudo(marking, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "65534")
    assert_all_arrive(*simulated(*marking))


def test_without_the_key_a_process_gets_nothing_and_says_so_once():
    wrong_key = "unset TRUEWATT_MARKS; TRUEWATT_MARKS_SOCKET=${TRUEWATT_MARKS_SOCKET%:*}:guess"
    result, done = simulated("sh", "-c", f"{wrong_key} {BUILD}/bin/marker threads 3 1 5")
    assert counts(result) == {} and done.stderr.count("marks of this process are lost") == 1


def test_no_socket_is_left_behind():
    name = 'echo "/dev/shm/${TRUEWATT_MARKS_SOCKET%:*}"'
    killed = truewatt("run", "--simulate", "v100", "-o", "a.twr", "--", "sh", "-c", f"{name}; kill -KILL $PPID")
    ended = truewatt("run", "--simulate", "v100", "--", "sh", "-c", f'test -S "$({name})" && {name}')
    assert not Path(ended.stdout.strip()).exists()
    wait_until(lambda: not Path(killed.stdout.strip()).exists())  # another process removes it
