import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_info, threadpool_limits

import qmlbench as qb
from qmlbench.backends.threads import thread_count

OPTIONS = {"threads": 1, "report": False}


def test_two_workers_give_the_serial_numbers(small_suite, numbers):
    suite = small_suite("shots = 64")
    parallel = qb.run(suite, workers=2, **OPTIONS)
    assert numbers(parallel) == numbers(qb.run(suite, workers=0, **OPTIONS))
    assert {record.status for record in parallel.records} == {"ok"}
    assert {parallel.workers[record.worker].threads for record in parallel.records} == {1}


def test_a_run_in_this_process_leaves_its_thread_pools_as_they_were(small_suite):
    def counts():
        pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        settings = {name: value for name, value in os.environ.items() if "THREADS" in name}
        return pools | settings | {"numba": numba.get_num_threads(), "qmlbench": thread_count()}

    numba.get_num_threads()  # which loads its pool
    with threadpool_limits({"blas": 3, "openmp": 5}):
        before = counts()
        qb.run(small_suite(repeats=1), workers=0, **OPTIONS)
        assert counts().items() >= before.items()


def test_a_dask_cluster_gives_the_serial_numbers_though_a_worker_is_killed(
    small_suite, spawn, gated_process, wait_for, numbers
):
    distributed = pytest.importorskip("distributed")
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    spawn("dask", "scheduler", *local, "--port", 0, "--scheduler-file", "cluster.json", **silent)
    cluster = Path("cluster.json")
    wait_for(lambda: cluster.exists() and cluster.read_text().rstrip().endswith("}"))
    address = json.loads(cluster.read_text())["address"]
    for _ in range(2):
        spawn("dask", "worker", address, *local, "--nthreads", 1, **silent)
    with distributed.Client(address) as client:
        client.wait_for_workers(2, timeout=120)

    class Local(GaussianNB):
        """No worker can import this class, as none can import a notebook's."""

    suite = small_suite()
    options = {"estimators": ["unruly:Gated", "unruly:Raises"], "quantum": Local, **OPTIONS}
    with ThreadPoolExecutor(1) as background:
        running = background.submit(qb.run, suite, scheduler=address, **options)
        try:
            gated_process().parent().kill()
        finally:
            Path("gate").unlink()
        run = running.result(timeout=180)
    assert numbers(run) == numbers(qb.run(suite, workers=0, **options))
    assert set(run.trials.query("method == 'Local'")["status"]) == {"ok"}
    assert all(run.workers[record.worker].packages["numpy"] for record in run.records)


def test_a_run_starts_its_workers_from_inside_a_multiprocessing_pool(small_suite, spawn):
    Path("in_a_pool.py").write_text(
        "import multiprocessing, sys, qmlbench\n"
        "def count(suite):\n"
        "    run = qmlbench.run(suite, workers=1, report=False)\n"
        "    return {record.status for record in run.records}, multiprocessing.current_process().daemon\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.Pool(1) as pool:\n"
        "        print(pool.map(count, sys.argv[1:]))\n"
    )
    output, messages = spawn("in_a_pool", small_suite(repeats=1)).communicate()
    assert output == "[({'ok'}, True)]\n", messages


def test_an_unreachable_scheduler_is_named_before_anything_is_written(small_suite, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("qmlbench.running.executors.CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(qb.InputError, match="Cannot reach the Dask scheduler"):
            qb.run(small_suite(), out="run", scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
    assert not Path("run").exists()
