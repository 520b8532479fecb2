"""Runs the commands of the README and the tutorial, and holds the output that they show to the real one.

A text block right after a block of commands is the output of its last command. In it, `...` stands for any lines.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evidence.program import BUILD, ROOT, result_of
from evidence.real import RECORDINGS
from harness import by_id, output_of, plain_build

EXAMPLES = ROOT / "examples/tutorial"
# These install packages and compile truewatt, so each is run by the file that is named here.
RUN_ELSEWHERE = {
    "scripts/demo": ("tests/report/test_demo.py", 'output_of("scripts/demo")'),
    "scripts/test": (".ci/run", "\nscripts/test\n"),
    "pip install .": ("tests/install/test_install.py", '"pip"'),  # in two steps, by way of a wheel
}


def steps_of(page):
    """Each command without its comment, with the output that the page shows for it, if any."""
    text = (ROOT / page).read_text()
    blocks = re.findall(r"```sh\n([^`]*)```(?:\n\n```text\n([^`]*)```)?", text)
    assert set(re.findall(r"```(\w+)", text)) <= {"sh", "text", "python"}
    assert (len(blocks), sum(bool(shown) for _, shown in blocks)) == (text.count("```sh"), text.count("```text"))
    steps = []
    for block, shown in blocks:
        *others, last = (line.partition("  #")[0].strip() for line in block.splitlines())
        steps += [*((command, "") for command in others), (last, shown)]
    return steps


def run(command):
    done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return "".join(line.rstrip() + "\n" for line in done.stdout.strip("\n").splitlines())


def has_text(output, shown):
    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines())
    return re.fullmatch(pattern, output) is not None


def has_shape(output, shown):
    """For a live run, whose figures, order of rows and further warnings depend on how busy the machine is."""

    def words(line):
        return [word for word in re.findall(r"[^\W\d]+", line) if not re.fullmatch("[kmµ]?(J|W|Wh|s)|min", word)]

    lines = [words(line) for line in output.splitlines()]
    # That line needs readings from just before the command, which a starved sampler may miss.
    wanted = [words(line) for line in shown.splitlines() if "Above idle" not in line]
    return all(any(line[: len(start)] == start for line in lines) for start in wanted)


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setenv("PATH", f"{BUILD}/bin:{Path(sys.executable).parent}", prepend=":")
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    monkeypatch.delenv("COLUMNS", raising=False)


def test_the_comparisons_notice_a_change():
    output = "job, 4 s\n  Energy  436.1 ± 3.6 J  (95% interval)\n  Covers  sim0\n"
    assert has_text(output, "job, 4 s\n...\n  Covers  sim0\n")
    assert not has_text(output, "job, 4 s\n  Covers  sim0\n") and not has_text(output, "job, 5 s\n...\n")
    assert has_shape(output, "  Energy  1.2 +0.1/-0.3 kJ  (95% interval)\n...\n")
    assert not has_shape(output, "  Energy  436.1 ± 3.6 J  (95% range)\n")


@plain_build
def test_the_tutorial(machine, monkeypatch):
    shutil.copytree(EXAMPLES, "examples/tutorial", ignore=shutil.ignore_patterns("*.twr", "*.json", "*.svg", "*.html"))
    for command, shown in steps_of("docs/tutorial.md"):
        if command.startswith("cd "):
            monkeypatch.chdir(command.removeprefix("cd "))
            continue
        output = run(command)
        matches = has_shape if command.startswith("truewatt run ") else has_text
        assert not shown or matches(output, shown), f"{command}\n{output}"
    regions = result_of("analyze", "marked.twr")["regions"]
    assert {region["name"]: region["count"] for region in regions} == {"wait": 4, "sort": 4, "compress": 4}
    assert "backward" in Path("power.svg").read_text() and "before.json" in Path("change.html").read_text()


def test_the_tutorial_quotes_its_script():
    (quoted,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    assert quoted in (EXAMPLES / "marked.py").read_text()


def test_the_made_up_logs_and_their_truth_come_from_the_script():
    told = output_of(sys.executable, EXAMPLES / "make_logs.py")
    written = {path.name: path.read_text() for path in Path().glob("*.csv")}
    assert written == {path.name: path.read_text() for path in EXAMPLES.glob("*.csv")}
    regions = by_id(result_of("analyze", "before.csv", "--regions", "before-regions.csv")["regions"])
    truth = dict(re.findall(r"(\w+) (\d+) J", told.splitlines()[0]))
    assert truth.keys() == regions.keys()
    for name, joules in truth.items():
        assert f"{joules} J for `{name}`" in (ROOT / "docs/tutorial.md").read_text()
        assert regions[name]["low_j"] < int(joules) < regions[name]["high_j"]


def test_the_readme(standin):
    """With a stand-in GPU, and the tutorial's log in place of the real one."""
    standin.set("gpus=1")
    Path("train.py").write_text("import time; time.sleep(0.3)")
    shutil.copy(EXAMPLES / "before.csv", "nvidia-smi.csv")
    shutil.copy(EXAMPLES / "before-regions.csv", "kernels.csv")
    commands = [command for command, _ in steps_of("README.md")]
    assert RUN_ELSEWHERE.keys() < set(commands)
    for command in commands:
        if command in RUN_ELSEWHERE:
            file, call = RUN_ELSEWHERE[command]
            assert call in (ROOT / file).read_text(), command
        else:
            assert "plain sum" in run(command).lower(), command


def test_the_readme_shows_the_real_log(real_data):
    shutil.copy(RECORDINGS / "a100-square/nvidia-smi.csv", "nvidia-smi.csv")
    shutil.copy(RECORDINGS / "a100-square/regions.csv", "kernels.csv")
    ((command, shown),) = (step for step in steps_of("README.md") if step[1])
    output = run(command)
    assert has_text(output, shown), output
