import resource
import signal
from os import killpg
from pathlib import Path

import psutil
import pytest

import qmlbench as qb
from qmlbench.running import isolation

GATED = {"estimators": "unruly:Gated", "threads": 1, "report": False}
GATED_ARGUMENTS = ("--estimator", "unruly:Gated", "--threads", "1", "--no-report", "--out", "broken")


def outcomes(run):
    return {record.method: (record.status, record.reason) for record in run.records}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_method_that_raises_hangs_or_crashes_costs_one_trial(small_suite, unruly):
    names = ["unruly:Raises", "unruly:Exits", "unruly:Sleeps", "unruly:Crashes", "unruly:Gated"]
    run = qb.run(small_suite("[budget]\nseconds = 3", repeats=1), estimators=names)
    found = outcomes(run)
    assert found.pop("Raises")[1].startswith("RuntimeError: no luck (unruly.py, line")
    assert found.pop("Exits")[0] == "error"
    assert found.pop("Sleeps") == ("over_budget", "stopped after running past the budget of 3 seconds")
    assert found.pop("Crashes") == ("error", "the worker process died: SIGSEGV(-11)")
    assert set(found.values()) == {("ok", "")}
    assert "Gated" in found
    assert len(run.failures) == 3
    assert "SIGSEGV" in (run.path / "report.html").read_text()


def test_a_hang_that_blocks_the_interpreter_is_killed_from_outside(small_suite, unruly, monkeypatch):
    suite, names = small_suite("[budget]\nseconds = 1", repeats=1), ["unruly:HoldsTheInterpreter"]
    run_patiently = isolation.WorkerPool.run

    def run_with_little_grace(pool, job):
        monkeypatch.setattr(isolation, "GRACE_SECONDS", 0 if "Holds" in job.trial.method else 90)
        return run_patiently(pool, job)

    monkeypatch.setattr(isolation.WorkerPool, "run", run_with_little_grace)
    found = outcomes(qb.run(suite, estimators=names, workers=1, report=False))
    assert found.pop("HoldsTheInterpreter")[0] == "over_budget"
    assert set(found.values()) == {("ok", "")}


@pytest.mark.parametrize("blow", ["ctrl-c", "kill -9"])
def test_an_interrupted_run_resumes_to_the_unbroken_numbers(
    blow, small_suite, spawn, gated_process, wait_for, numbers
):
    suite = small_suite()
    process = spawn("qmlbench", "run", suite, *GATED_ARGUMENTS)
    worker = gated_process()
    stored = wait_for(
        lambda: len(lines := Path("broken/trials.jsonl").read_text().splitlines()) >= 4 and lines
    )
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
    wait_for(lambda: has_ended(worker))
    Path("gate").unlink()
    resumed = qb.run(suite, out="broken", workers=0, **GATED)
    assert Path("broken/trials.jsonl").read_text().splitlines()[: len(stored)] == stored
    assert numbers(resumed) == numbers(qb.run(suite, workers=0, **GATED))


def test_a_full_disk_loses_no_finished_trial(small_suite, spawn, numbers):
    suite = small_suite("stored_repeats = 0", repeats=60)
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
