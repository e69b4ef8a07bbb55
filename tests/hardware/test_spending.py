"""Whatever goes wrong, a run pays only what it was allowed to, and only once."""

import json
import traceback
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC

import qmlbench as qb
from qmlbench.backends import clock, ledger
from qmlbench.backends.hardware.counts import Batch, CountsBackend
from qmlbench.backends.hardware.journal import Journal
from qmlbench.circuits.circuit import Angle, Circuit, Gate

DEVICE = "ibm:ibm_nowhere"  # it has no twin, so models train on `native`
TURN = Circuit(qubits=1, gates=(Gate("ry", (0,), Angle.of(0)),), columns=1)


@pytest.fixture
def run(tiny, service, forget):
    def start(suite=None, **options):
        forget()
        usual = {"backends": DEVICE, "shots": 64, "max_qpu_seconds": 60, "workers": 0, "report": False}
        return qb.run(suite or tiny(), out="run", **usual | options)

    return start


@pytest.fixture
def send(service, tmp_path, forget):
    """Get the counts of some flips as a run does, each time as if in a new process."""

    def attempt(limit=60, rows=2, most_circuits=100):
        forget()
        backend, journal = qb.get_backend(DEVICE), Journal(tmp_path)
        backend.most_circuits = most_circuits
        batch = Batch(TURN, np.pi * (np.arange(rows) % 2)[:, None], 10)
        journal.settle(qb.get_backend)
        journal.send(journal.unsent(backend, [batch, batch]), limit)
        assert journal.counts(DEVICE, [batch]) == {batch.key: [{str(row % 2): 10} for row in range(rows)]}
        return journal

    return attempt


def raising(error):
    def hook():
        raise error

    return hook


def test_only_the_test_is_sent_after_a_quote_and_resuming_sends_nothing(run, service, capsys):
    def quoted_and_journalled():
        assert "Quote for ibm:ibm_nowhere" in capsys.readouterr().err
        assert json.loads(Path("run/hardware/journal.json").read_text())["jobs"][0]["state"] == "open"

    service.hooks["before_post"] = quoted_and_journalled
    finished = run(report=True)
    assert not finished.failures and not service.hooks
    on_device = [record for record in finished.records if record.backend == DEVICE]
    assert {record.method for record in on_device} == {"zz", "separable"}
    (job,) = service.remote
    assert sum(len(rows) for _, rows in job.pubs) == sum(r.conditions.testing.circuits for r in on_device)
    assert job.cap <= 60 and job.shots == 64
    for record in on_device:
        assert record.conditions.device.jobs == {"job0": 3.0}
        assert [check.backend for check in record.checks] == ["native"]
    assert set(finished.verdicts["backend"]) == {DEVICE}
    page = Path("run/report.md").read_text()
    assert "| Ideal | Hardware |" in page and "in 1 job and 3 s of QPU time" in page
    assert f"and was tested on {DEVICE}" in page and "qmlbench rerun" not in page
    assert "max-qpu-seconds" not in finished.command

    Path("run/trials.jsonl").write_text("")
    assert run(max_qpu_seconds=0).trials["brier"].tolist() == finished.trials["brier"].tolist()
    Path("rows.csv").write_text(",".join(finished.manifest.datasets[0].feature_names) + "\n0.1,0.2\n")
    assert len(qb.predict("run", "zz", "rows.csv")) == 1
    assert len(service.remote) == 1
    assert not any(service.token.encode() in path.read_bytes() for path in Path("run").rglob("*.*"))


def test_a_rerun_sends_nothing(run, service, command):
    run()
    status, _, error = command("rerun", "run", "--out", "again", "--data", "table.csv", "--workers", 0)
    assert status == 2 and "without --max-qpu-seconds" in error and len(service.remote) == 1


def test_counts_can_be_carried_into_a_new_folder(run, service):
    run()
    with pytest.raises(qb.InputError, match="To reuse what was paid for"):
        run(shots=65)
    Path("run").rename("old")
    with pytest.raises(qb.InputError, match="Nothing was sent"):
        run(max_qpu_seconds=0)
    Path("old/hardware").rename("run/hardware")
    assert not run().failures and len(service.remote) == 1


def test_scores_come_from_the_counts_of_the_device(run, service, monkeypatch):
    monkeypatch.setattr("qmlbench.backends.hardware.ibm._counts", lambda results: [
        [{"11": 64}] * result.data.c.size for result in results
    ])  # fmt: skip
    finished = run()
    for record in finished.records:
        if record.method == "zz":
            spread = np.ptp(finished.arrays(record.id)["test_probabilities"][:, 0])
            assert (spread == 0) == (record.backend == DEVICE)


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ("", {"max_qpu_seconds": None}, "without --max-qpu-seconds"),
        (f'backends = ["{DEVICE}"]', {"max_qpu_seconds": None, "backends": ()}, "without --max-qpu-seconds"),
        (f'backends = ["{DEVICE}"]\nmax_qpu_seconds = 9', {"backends": ()}, "max_qpu_seconds"),
        ("", {"backends": ()}, "this run has none"),
        *(("", {"max_qpu_seconds": bad}, "finite number") for bad in (np.nan, np.inf, -1, True, "9")),
        ("", {"shots": None}, "--shots"),
        ("noise = { readout = 0.1 }", {}, "its own noise"),
        ("", {"backends": "ibm:fez"}, "ibm:ibm_fez"),
        (f'check = {{ backends = ["{DEVICE}"] }}', {"backends": ()}, "Only a model's test rows"),
    ],
)
def test_a_run_is_refused_before_it_signs_in(run, tiny, service, extra, options, message):
    with pytest.raises(qb.InputError, match=message):
        run(tiny(extra), **options)
    assert not service.signed_in and not Path("run").exists()


def test_a_run_that_would_pass_the_limit_sends_nothing(run, service):
    with pytest.raises(qb.InputError, match=r"needs --max-qpu-seconds \d+ or more.*Nothing was sent"):
        run(max_qpu_seconds=2)
    assert not service.remote


class Own(ClassifierMixin, BaseEstimator):
    def __init__(self, backend="native", fault=""):
        self.backend, self.fault = backend, fault

    def fit(self, X, y):
        self.kernel_ = qb.QuantumKernel("zz", backend=self.backend, shots=64, random_state=0)
        self.rows_ = X + (np.random.default_rng().normal(size=X.shape) if self.fault == "unseeded" else 0)
        self.svm_ = SVC(kernel="precomputed").fit(self.kernel_(self.rows_), y)
        self.classes_ = self.svm_.classes_
        return self

    def decision_function(self, X):
        if self.fault == "no circuits":
            return X[:, 0]
        if self.fault == "adaptive":
            X = self.kernel_(X, self.rows_[:2])
        return self.svm_.decision_function(self.kernel_(X, self.rows_))

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def test_own_estimator_pays_once_for_its_predictions_and_their_scores(run, tiny, service):
    finished = run(tiny(methods='["rbf"]'), quantum=Own(backend=DEVICE))
    (record,) = (record for record in finished.records if record.backend == DEVICE)
    assert record.status == "ok"
    assert [len(rows) for _, rows in service.remote[0].pubs] == [record.conditions.testing.circuits]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("unseeded", "different circuits"), ("adaptive", "different circuits"), ("no circuits", "Cannot test")],
)
def test_nothing_is_sent_for_a_model_that_could_not_use_the_counts(run, tiny, service, fault, message):
    with pytest.raises(qb.InputError, match=message):
        run(tiny(methods='["rbf"]'), quantum=Own(fault=fault))
    assert not service.signed_in


def test_an_estimator_cannot_send_by_itself(run, tiny, service):
    with pytest.raises(qb.InputError, match="only a run may send"):
        qb.QuantumKernel(backend=DEVICE, shots=8)(np.eye(2))
    with pytest.raises(qb.InputError, match="only a run may send"):
        run(tiny(methods='["rbf"]'), quantum=Own(DEVICE), backends=(), max_qpu_seconds=None)
    assert not service.signed_in


def test_the_queue_is_off_every_trials_clock(run, service, monkeypatch):
    def wait_a_day():
        monkeypatch.setattr(ledger, "now", lambda: clock.now()._replace(wall=clock.now().wall + 86_400))

    service.hooks["poll"] = wait_a_day
    assert set(run().trials["status"]) == {"ok"} and not service.hooks


@pytest.mark.parametrize("error", [KeyboardInterrupt(), ConnectionError("reset")], ids=["kill", "connection"])
@pytest.mark.parametrize("moment", ["before_post", "after_post", "poll", "fetch"])
def test_an_interrupted_job_is_paid_for_once(send, service, moment, error):
    service.hooks[moment] = raising(error)
    with pytest.raises((KeyboardInterrupt, qb.InputError)):
        send()
    service.hidden_listings = 2
    assert send().spent_seconds == service.billed == 3
    assert len(service.remote) == 1


def test_a_job_that_a_retry_created_twice_is_cancelled(send, service):
    service.copies = 2
    assert send().spent_seconds == service.billed == 3
    assert sorted(job.status for job in service.remote) == ["Cancelled", "Completed"]


def test_a_copy_that_ran_before_it_was_seen_counts_against_the_limit(send, service):
    service.copies, service.queue_polls = 2, 0
    assert send().spent_seconds == service.billed == 6


def test_an_open_job_is_not_sought_in_another_account(send, service):
    service.hooks["after_post"] = raising(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        send()
    service.instance = "crn:second"
    with pytest.raises(qb.InputError, match="another instance"):
        send()
    assert len(service.remote) == 1


@pytest.mark.parametrize(
    ("ending", "words"), [("Failed", "failed .*Calibration lost"), ("Cancelled", "was can")]
)
def test_a_failure_keeps_earlier_results_and_the_limit_holds_across_resumptions(send, service, ending, words):
    service.endings = ["Completed", ending]
    with pytest.raises(qb.InputError, match=f"job1 {words}") as raised:
        send(limit=10, rows=5, most_circuits=2)
    assert service.token not in str(raised.value)
    with pytest.raises(qb.InputError, match=r"needs --max-qpu-seconds 12 .* 6 s already spent"):
        send(limit=10, rows=5, most_circuits=2)
    assert send(limit=12, rows=5, most_circuits=2).spent_seconds == service.billed == 12
    assert [len(job.pubs[0][1]) for job in service.remote] == [2, 2, 2, 1]


def test_jobs_that_overrun_cannot_pass_the_limit(send, service):
    service.seconds_per_job = 1000
    send(limit=20, rows=3, most_circuits=1)
    assert service.billed == 20


def test_no_token_reaches_an_error(send, service):
    access = "eyJ" + "x" * 60
    service.hooks["poll"] = raising(ConnectionError(f"apikey={service.token} Bearer {access}"))
    with pytest.raises(qb.InputError, match="broke off") as raised:
        send()
    shown = "".join(traceback.format_exception(raised.value))
    assert service.token not in shown and access not in shown


@pytest.mark.parametrize("name", ["journal.json", "qmlbench-*.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("{")], ids=["lost", "cut"])
def test_a_damaged_journal_sends_nothing(send, service, tmp_path, name, damage):
    send()
    damage(next((tmp_path / "hardware").glob(name)))
    with pytest.raises(qb.InputError, match="missing or damaged"):
        send()
    assert len(service.remote) == 1


class Bare(CountsBackend):
    """Another package's device, with no more than it must have."""

    name, most_shots, seconds_per_job = "bare", 100, 1.0

    def run(self, batches, ticket):
        raise KeyboardInterrupt

    def seconds_per_shot(self, batch):
        return 0.01


def test_jobs_keep_within_the_limits_and_hold_each_row_once(tmp_path):
    rng = np.random.default_rng(0)
    sizes = zip(rng.integers(1, 30, 12), rng.choice([7, 30, 100], 12), strict=True)
    batches = [Batch(TURN, rng.normal(size=(rows, 1)), int(shots)) for rows, shots in sizes]
    jobs = Journal(tmp_path).unsent(Bare(), batches)
    assert all(job.shots <= 100 and len({batch.shots for batch in job.batches}) == 1 for job in jobs)
    sent, wanted = (
        [each.rows for each in group] for group in ((b for j in jobs for b in j.batches), batches)
    )
    assert sorted(np.vstack(sent).ravel()) == sorted(np.vstack(wanted).ravel())
    assert sum(job.seconds for job in jobs) == pytest.approx(sum(1 + job.shots / 100 for job in jobs))


def test_what_may_have_been_paid_for_is_never_sent_again(tmp_path):
    batch, journal = Batch(TURN, np.ones((1, 1)), 5), Journal(tmp_path)
    journal.note_requests({"trial": [batch]})
    with pytest.raises(KeyboardInterrupt):
        journal.send(journal.unsent(Bare(), [batch]), 60)
    with pytest.raises(qb.InputError, match="cannot look a job up"):
        Journal(tmp_path).settle(lambda _: Bare())
    with pytest.raises(qb.InputError, match="its model has changed"):
        Journal(tmp_path).note_requests({"trial": [Batch(TURN, np.zeros((1, 1)), 5)]})
