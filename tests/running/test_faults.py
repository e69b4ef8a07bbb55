import resource
import signal
from os import killpg
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import qmlbench as qb
from qmlbench.running import isolation

GATED = {"estimators": "unruly:Gated", "threads": 1, "report": False}
GATED_ARGUMENTS = (
    "--estimator",
    "unruly:Gated",
    "--threads",
    "1",
    "--workers",
    "1",
    "--no-report",
    "--out",
    "broken",
)


def outcomes(run):
    return {record.method: (record.status, record.reason) for record in run.records}


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def all_children_end(wait_for):
    """Wait for the processes that `unruly.start_children` listed to end."""

    def wait():
        pids = [int(pid) for pid in Path("children").read_text().split()]
        wait_for(lambda: all(map(has_ended, pids)))

    return wait


def test_a_method_that_raises_hangs_or_crashes_costs_one_trial(small_suite, unruly, all_children_end):
    names = ["unruly:Raises", "unruly:Exits", "unruly:Sleeps", "unruly:Crashes", "unruly:Gated"]
    run = qb.run(small_suite(repeats=1), estimators=names, workers=1)
    found = outcomes(run)
    assert found.pop("Raises")[1].startswith("RuntimeError: no luck (unruly.py, line")
    assert found.pop("Exits")[0] == "error"
    assert found.pop("Sleeps") == ("over_budget", "stopped after running past the budget of 60 seconds")
    assert found.pop("Crashes") == ("error", "the worker process died: SIGSEGV(-11)")
    assert set(found.values()) == {("ok", "")}
    assert "Gated" in found
    assert len(run.failures) == 3
    assert "SIGSEGV" in (run.path / "report.html").read_text()
    all_children_end()


def test_a_hang_that_blocks_the_interpreter_is_killed_from_outside(
    small_suite, unruly, monkeypatch, all_children_end
):
    def monotonic():
        """Time runs out as soon as the hang has begun, and for nothing else."""
        return 2 * 60 + isolation.GRACE_SECONDS + 60 if Path("children").exists() else 0

    monkeypatch.setattr(isolation, "time", SimpleNamespace(monotonic=monotonic))
    suite, names = small_suite(repeats=1), ["unruly:HoldsTheInterpreter"]
    found = outcomes(qb.run(suite, estimators=names, workers=1, report=False))
    assert found.pop("HoldsTheInterpreter")[0] == "over_budget"
    assert set(found.values()) == {("ok", "")}
    all_children_end()


def test_killing_the_run_ends_a_stuck_worker_and_its_children(
    small_suite, unruly, spawn, wait_for, all_children_end
):
    options = ("--estimator", "unruly:HoldsTheInterpreter", "--workers", 1)
    process = spawn("qmlbench", "run", small_suite(repeats=1), *options)
    wait_for(Path("children").exists)
    process.kill()
    all_children_end()


def test_a_crash_is_an_error_though_a_forked_child_lives_on(small_suite, unruly, all_children_end):
    run = qb.run(small_suite(repeats=1), estimators=["unruly:ForksAndCrashes"], workers=1, report=False)
    found = outcomes(run)
    assert found.pop("ForksAndCrashes") == ("error", "the worker process died: SIGSEGV(-11)")
    assert set(found.values()) == {("ok", "")}
    all_children_end()


def test_a_worker_is_not_killed_for_the_time_that_numba_takes(small_suite, unruly, monkeypatch):
    looks = []

    def monotonic():
        """Far past the budget once the trial compiles. The compiling ends after this has been seen twice."""
        if not Path("compiling").exists():
            return 0
        looks.append(True)
        if len(looks) == 2:
            Path("compiling").unlink()
        return 1000

    monkeypatch.setattr(isolation, "time", SimpleNamespace(monotonic=monotonic))
    run = qb.run(small_suite(repeats=1), estimators=["unruly:CompilesForLong"], workers=1, report=False)
    assert set(outcomes(run).values()) == {("ok", "")}
    (trial,) = run.trials.query("method == 'CompilesForLong'").itertuples()
    assert trial.wall_s < 1000 <= trial.compile_s


@pytest.mark.parametrize("blow", ["ctrl-c", "kill -9"])
def test_an_interrupted_run_resumes_to_the_unbroken_numbers(
    blow, small_suite, spawn, gated_process, wait_for, numbers
):
    suite = small_suite()
    process = spawn("qmlbench", "run", suite, *GATED_ARGUMENTS)
    worker = gated_process()
    trials = Path("broken/trials.jsonl")
    stored = wait_for(lambda: trials.read_text().split("\n")[:-1])  # whole lines only
    with pytest.raises(qb.InputError, match="Another run is writing"):
        qb.run(suite, out="broken", **GATED)
    if blow == "ctrl-c":
        killpg(process.pid, signal.SIGINT)
        messages = process.communicate()[1]
        assert process.returncode == 130
        assert "To resume, run the same command with --out broken" in messages
        assert "Traceback" not in messages
    else:
        process.kill()
        process.wait()
    wait_for(lambda: has_ended(worker.pid))
    Path("gate").unlink()
    resumed = qb.run(suite, out="broken", workers=0, **GATED)
    assert Path("broken/trials.jsonl").read_text().splitlines()[: len(stored)] == stored
    assert numbers(resumed) == numbers(qb.run(suite, workers=0, **GATED))


def test_a_full_disk_loses_no_finished_trial(small_suite, spawn, numbers):
    suite = small_suite("stored_repeats = 0", repeats=30)
    unbroken = qb.run(suite, workers=0, threads=1, report=False)
    room = (unbroken.path / "trials.jsonl").stat().st_size // 2

    def fill_disk():  # the kernel then cuts a write short and refuses the rest, as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    process = spawn("qmlbench", "run", suite, "--threads", 1, "--out", "full", preexec_fn=fill_disk)
    messages = process.communicate()[1]
    assert process.returncode == 2
    assert "To resume" in messages
    assert "Traceback" not in messages
    kept = qb.load("full")
    assert 0 < len(kept.records) < len(unbroken.records)
    expected = numbers(unbroken)
    assert all(trial in expected for trial in numbers(kept))  # workers finish in any order
    assert numbers(qb.run(suite, out="full", workers=0, report=False)) == numbers(unbroken)
