"""What the machine, a container or a cluster allows a process."""

import io
import sys

import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import qmlbench as qb
from qmlbench.backends import memory
from qmlbench.cli import main

MIB = 2**20


@pytest.fixture
def limit(tmp_path, monkeypatch):
    """The memory limit under made-up control groups and Slurm settings."""
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "memory_limit", memory.memory_limit.__wrapped__)
    monkeypatch.setattr(memory.os, "environ", {})

    def under(files, **settings):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        memory.os.environ.update(settings)
        return memory.memory_limit()

    return under


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({"cgroup": "0::/", "memory.max": 400 * MIB}, {}),
        ({"cgroup": "0::/job/step", "job/memory.max": 400 * MIB, "job/step/memory.max": "max"}, {}),
        ({"cgroup": "5:cpu:/\n4:memory:/docker/abc", "memory/memory.limit_in_bytes": 400 * MIB}, {}),
        ({}, {"SLURM_MEM_PER_NODE": "400"}),
        ({}, {"SLURM_MEM_PER_CPU": "100", "SLURM_CPUS_ON_NODE": "4"}),
    ],
)
def test_the_memory_guard_respects_a_container_or_a_job(files, settings, limit):
    assert limit(files, **settings) == 300 * MIB
    with pytest.raises(qb.InputError, match=r"need 0\.5 GiB of memory, and the limit here is 0\.29 GiB"):
        memory.require_memory(512 * MIB, "This")


def test_without_a_limit_the_machine_s_memory_counts(limit):
    unlimited = limit({"cgroup": "0::/", "memory.max": "max"}, SLURM_MEM_PER_NODE="0")
    assert unlimited == int(memory.psutil.virtual_memory().total * 0.75)


@pytest.mark.parametrize(("is_terminal", "shown"), [(False, "猫".encode()), (True, rb"\u732b")])
def test_any_label_can_be_printed_in_a_western_code_page(is_terminal, shown, small_suite, monkeypatch):
    features, classes = make_blobs(40, centers=2, random_state=0)
    table = pd.DataFrame(features, columns=["a", "b"]).assign(y=[("猫", "犬")[number] for number in classes])
    table.to_csv("pets.csv", index=False)
    qb.run(small_suite(repeats=1), data="pets.csv", label="y", out="run", workers=0, report=False)
    written = io.BytesIO()
    written.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, encoding="cp1252", write_through=True))
    monkeypatch.setattr(sys, "argv", ["qmlbench", "predict", "run", "--method", "rbf", "--data", "pets.csv"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert shown in written.getvalue()
