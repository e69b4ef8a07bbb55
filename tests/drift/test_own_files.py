"""Reports and baselines never remove or replace a file that qmlbench did not write."""

import base64
import threading

import matplotlib
import pytest

from qmlbench.errors import InputError
from qmlbench.reporting.drift.baseline import accept_baseline
from qmlbench.reporting.pages import style
from qmlbench.reporting.pages.blocks import Figure
from qmlbench.reporting.pages.own_files import report_files, write_own_files

REPORT = {
    "report.html": b"page",
    "report.md": b"one\ntwo\n",
    "figures/1-a.png": b"png",
    "paper/1-a.tex": b"tex",
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize("name", REPORT)
@pytest.mark.parametrize("was_ours", [False, True])
def test_a_report_replaces_no_file_that_the_user_wrote_or_edited(name, was_ours, tmp_path):
    if was_ours:
        write_own_files(tmp_path, REPORT)
    put(tmp_path / name, b"my own work")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="will not be replaced"):
        write_own_files(tmp_path, dict.fromkeys(REPORT, b"newer"))
    assert contents(tmp_path) == before


def test_a_report_replaces_its_own_files_even_after_git_changed_their_line_ends(tmp_path):
    write_own_files(tmp_path, REPORT)
    put(tmp_path / "report.md", b"one\r\ntwo\r\n")
    write_own_files(tmp_path, dict.fromkeys(REPORT, b"newer"))
    assert {(tmp_path / name).read_bytes() for name in REPORT} == {b"newer"}


def test_a_report_of_the_first_release_is_known_without_a_list(tmp_path):
    picture = b'<img src="data:image/png;base64,' + base64.b64encode(b"drawn") + b'">'
    put(tmp_path / "report.html", b"<title>Quantum against classical</title> qmlbench run of" + picture)
    put(tmp_path / "report.md", b"# Quantum against classical\n\nqmlbench run of 2026-01-01")
    put(tmp_path / "figures/1-verdicts.png", b"drawn")
    put(tmp_path / "figures/2-mine.png", b"mine")
    assert report_files(tmp_path) == {".qmlbench-files", "report.html", "report.md", "figures/1-verdicts.png"}


def test_the_command_leaves_an_unrelated_report_alone(small_suite, command, workdir):
    command("run", small_suite(repeats=1), "--out", "run", "--workers", 0, "--no-report")
    put(workdir / "docs/report.md", b"# My thesis")
    status, _, message = command("report", "run", "--out", "docs")
    assert (status, contents(workdir / "docs")) == (2, {workdir / "docs/report.md": b"# My thesis"})
    assert "docs/report.md was not written by qmlbench" in message


@pytest.mark.parametrize(
    "name", ["paper/draft.tex", "figures/mine.png", "arrays/mine.npz", "workers/notes.json", "report.md"]
)
def test_accept_deletes_its_own_report_and_no_file_of_the_user_s(name, stored, tmp_path):
    run, folder = stored({"arrays": {"a": [1]}}), tmp_path / "baseline"
    accept_baseline(run, folder)
    write_own_files(folder, REPORT)
    put(folder / name, b"my own work")
    before = contents(folder)
    with pytest.raises(InputError, match=f"would delete {name}. Move"):
        accept_baseline(run, folder)
    assert contents(folder) == before
    (folder / name).unlink()
    accept_baseline(run, folder)
    assert not (folder / "report.html").exists()


def test_two_threads_that_draw_leave_matplotlib_s_settings_alone():
    """The first waits for the second to start drawing, which it may only do once the first has ended."""
    before, first_began, second_began = dict(matplotlib.rcParams), threading.Event(), threading.Event()

    def draw_first(canvas):
        first_began.set()
        second_began.wait(0.3)

    def draw_second(canvas):
        second_began.set()
        first.join()

    first = threading.Thread(target=style.render, args=[Figure(name="a", caption="", draw=draw_first)])
    first.start()
    first_began.wait()
    style.render(Figure(name="b", caption="", draw=draw_second))
    assert dict(matplotlib.rcParams) == before
