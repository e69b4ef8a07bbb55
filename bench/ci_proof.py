"""Prove `qmlbench init --ci` end to end, from a built wheel: `python -m bench.ci_proof --help`.

A scratch project has five commits of a plug-in backend. One makes it twice as slow, and one puts a fault of
1e-7 into it. Every tool must name those two and pass the others, or this exits with 1.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PYPROJECT = """[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"

[project]
name = "acme_simulator"
version = "1.0"
description = "A plug-in backend"

[project.entry-points."qmlbench.backends"]
acme = "acme_simulator:AcmeBackend"
"""
BACKEND = """from qmlbench.backends.numpy_backend import NumpyBackend
from qmlbench.backends.program import Backend, Program


class AcmeProgram(Program):
    def __init__(self, backend, circuit, noise):
        super().__init__(backend, circuit, noise)
        self.simulator = NumpyBackend().compile(circuit)

    def _states(self, rows):
        return self.simulator._states(rows)

    def _expectations(self, rows, words):
        return self.simulator._expectations(rows, words)


class AcmeBackend(Backend):
    name = "acme"

    def _compile(self, circuit, noise):
        return AcmeProgram(self, circuit, noise)
"""
SUITE = """task = "kernel"
repeats = 6
backends = ["acme"]
methods = ["zz", "rbf"]
learners = ["krr"]
qubits = 7
datasets = [{ name = "wine" }]
budget = { candidates = 4 }
check = { backends = ["acme"] }
"""
STATES = "        return self.simulator._states(rows)"
# The later commits: a subject, and the text that it replaces in the backend.
EDITS = [
    ("Simulate twice", STATES, f"        self.simulator._states(rows.copy())\n{STATES}"),
    ("Describe the backend", '    name = "acme"', '    """Acme\'s simulator."""\n\n    name = "acme"'),
    ("Shift the angles", STATES, STATES.replace("rows", "rows + 1e-7")),
    ("Rename an attribute", "self.simulator", "self.engine"),
]
SLOW, FAULTY = 1, 3  # among the five commits, from 0
ASV = "asv {} --config qmlbench-ci/asv.conf.json"


class Finding(NamedTuple):
    what: str
    found: object
    expected: object


class Project:
    """The scratch repository, with an environment that has qmlbench only from the wheel."""

    def __init__(self, scratch: Path) -> None:
        self.scratch, self.folder = scratch, Path(tempfile.mkdtemp(prefix="acme-", dir=scratch))
        self.commits: list[str] = []
        self.variables = os.environ | {
            "PATH": f"{scratch / 'venv' / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": "",
            "PIP_CONSTRAINT": str(ROOT / "constraints.txt"),
            "PIP_COMPILE": "0",  # most modules are never imported, and the others are compiled once
            "PYTHONDONTWRITEBYTECODE": "",
            "QMLBENCH_THREADS": "1",
        }

    def shell(self, script: str, *, may_fail: bool = False) -> subprocess.CompletedProcess[str]:
        command = ["sh", "-ec", script]
        finished = subprocess.run(
            command, cwd=self.folder, env=self.variables, capture_output=True, text=True
        )
        with (self.scratch / "log.txt").open("a") as log:
            log.write(f"$ {script}\n{finished.stdout}{finished.stderr}\n")
        if finished.returncode and not may_fail:
            sys.exit(f"{script}\n{finished.stdout}{finished.stderr}")
        return finished

    def commit(self, subject: str) -> None:
        self.shell(
            f"git add --all; git -c user.name=Acme -c user.email=acme@example.org commit -m '{subject}'"
        )
        self.commits.append(self.shell("git rev-parse HEAD").stdout.strip())


def build(project: Project) -> None:
    venv, wheels = project.scratch / "venv", project.scratch / "wheels"
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", wheels, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    source = project.folder / "acme_simulator.py"
    source.write_text(BACKEND)
    (project.folder / "pyproject.toml").write_text(PYPROJECT)
    (project.folder / "suite.toml").write_text(SUITE)
    (project.folder / ".gitignore").write_text("__pycache__/\n.benchmarks/\n*.whl\n*.npz\n")
    project.shell("""
        pip install ../wheels/*.whl asv pytest-benchmark --editable .
        pip install --force-reinstall --no-deps ../wheels/*.whl
        git init --initial-branch main
        qmlbench init --ci suite.toml
        qmlbench run suite.toml --out qmlbench-ci/first-run --no-report
        qmlbench accept qmlbench-ci/first-run qmlbench-ci/baseline
    """)
    project.commit("Add the backend and its CI")
    for subject, old, new in EDITS:
        source.write_text(source.read_text().replace(old, new))
        project.commit(subject)


def drift(project: Project) -> Iterator[Finding]:
    """Each commit against the committed baseline, as the workflow checks it, and then against its parent."""
    runs = [f"../{project.folder.name}-runs/{number}" for number in range(1, 6)]
    passed = []
    for commit, run in zip(project.commits, runs, strict=True):
        project.shell(f"git checkout {commit}")
        project.shell(f"qmlbench run suite.toml --out {run} --no-report", may_fail=True)
        passed.append(
            project.shell(f"qmlbench compare qmlbench-ci/baseline {run}", may_fail=True).returncode == 0
        )
    project.shell("git checkout main")
    yield Finding("The workflow's check passes", passed, [at < FAULTY for at in range(5)])
    for at, (base, new) in enumerate(pairwise(runs), 1):
        output = project.shell(f"qmlbench compare {base} {new} --timing --format json", may_fail=True).stdout
        comparison = json.loads(output)
        alerts = {
            ("time" if a["kind"] == "timing" else "numbers", a["backend"]) for a in comparison["alerts"]
        }
        ratio = next(item["ratio"] for item in comparison["timings"] if item["backend"] == "acme")
        expected = {SLOW: {("time", "acme")}, FAULTY: {("numbers", "acme")}}.get(at, set())
        yield Finding(
            f"Commit {at + 1}, at {ratio:.2f} times its parent's CPU time, alerts on", alerts, expected
        )
    project.shell(f"qmlbench report {' '.join(runs)}")
    lead = re.search(r"\*\*(.*)\*\*", (project.folder / runs[-1] / "trends.md").read_text())[1].replace(
        "\\", ""
    )
    named = re.findall(r"commit (\w+)", lead)
    yield Finding(
        f"Trends open with: {lead} They name", named, [project.commits[at][:12] for at in (FAULTY, SLOW)]
    )


def bisect(project: Project) -> Iterator[Finding]:
    """The recipe, exactly as the manual gives it."""
    page = (ROOT / "docs" / "drift.md").read_text(encoding="utf-8")
    (recipe,) = (
        block for block in re.findall(r"^```sh\n(.*?)^```", page, re.S | re.M) if "git bisect" in block
    )
    for options, culprit in {"": FAULTY, "--timing": SLOW}.items():
        output = project.shell(f"good=main~4 bad=main suite=suite.toml options={options}\n{recipe}").stdout
        found = re.findall(r"(\w{40}) is the first '?bad'? commit", output)
        yield Finding(f"git bisect {options} names", found, [project.commits[culprit]])


def asv(project: Project) -> Iterator[Finding]:
    project.shell(f"{ASV.format('machine')} --yes")
    # The time of a wrong answer is refused, so this fails from the faulty commit on.
    project.shell(
        f"{ASV.format('run')} --show-stderr --bench 'time_|peakmem_|backend_error' ALL", may_fail=True
    )
    for at, (base, new) in enumerate(pairwise(project.commits), 1):
        table = project.shell(f"{ASV.format('compare')} --factor 1.5 {base} {new}").stdout
        worse = set(re.findall(r"^\| \+ .*Suite\.(\w+)\('(\w+)'\)", table, re.M))
        expected = {SLOW: {("time_suite", "acme")}, FAULTY: {("track_backend_error", "acme")}}.get(at, set())
        yield Finding(f"asv finds that commit {at + 1} raised", worse, expected)
    project.shell(ASV.format("publish"))


def pytest_benchmark(project: Project) -> Iterator[Finding]:
    passed = []
    for commit in project.commits[: FAULTY + 1]:
        options = "--benchmark-timer time.process_time --benchmark-autosave"
        if passed:
            options += " --benchmark-compare --benchmark-compare-fail=min:50%"
        script = f"git checkout {commit}; pytest qmlbench-ci -k 'test_suite[acme]' {options}"
        passed.append(project.shell(script, may_fail=True).returncode == 0)
    project.shell("git checkout main")
    yield Finding("pytest-benchmark passes", passed, [at not in (SLOW, FAULTY) for at in range(FAULTY + 1)])


TOOLS = {tool.__name__: tool for tool in (drift, bisect, asv, pytest_benchmark)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument(
        "--keep", type=Path, help="work in this folder, and leave everything there with a log"
    )
    options = parser.parse_args()
    missed = 0
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        build(project := Project(scratch))
        for name in options.tools:
            for what, found, expected in TOOLS[name](project):
                missed += found != expected
                verdict = "as expected" if found == expected else f"BUT EXPECTED {expected or 'nothing'}"
                print(f"{what} {found or 'nothing'}, {verdict}", flush=True)
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
