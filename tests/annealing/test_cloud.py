"""D-Wave's service, on dwave-system's mocks. `no_dwave_account` fails any test that builds a real client."""

import traceback

import dimod
import dwave.system
import numpy as np
import pytest
from dwave.cloud.exceptions import SolverAuthenticationError
from dwave.system.testing import MockDWaveSampler

import qmlbench as qb
from qmlbench.backends import clock
from qmlbench.backends.samplers.cloud import QpuSampler, ServiceError
from qmlbench.backends.samplers.reads import take_reads
from qmlbench.backends.samplers.registry import get_sampler
from qmlbench.errors import UnavailableError

pytestmark = pytest.mark.usefixtures("no_dwave_account")
TOKEN = "DEV-made-up-secret"
PAIR = dimod.BQM({0: 1.0, 1: -1.0}, {(0, 1): 0.5}, 0.0, "BINARY")
JOB_S = 8550.28e-6  # the access time that the mock reports for any job
SUITE = """
task = "annealing"
repeats = 1
reads = 16
datasets = [{ name = "moons" }]
network = { degree = 1, bits = 2 }
train.methods = ["annealed", "annealed-kan"]
sampler_options.dwave.annealing_time = 50
"""


class CountingQpu(MockDWaveSampler):
    def __init__(self, jobs, **properties):
        super().__init__(
            topology_type="pegasus", topology_shape=[6], parameter_warnings=False, exact_solver_cutoff=0
        )
        self.properties |= properties
        self.jobs = jobs

    def sample(self, bqm, **options):
        self.jobs.append(options["num_reads"])
        return super().sample(bqm, **options)


@pytest.fixture
def service(monkeypatch):
    """Sets a token, and puts a function of the configuration in the place of both of Ocean's classes."""

    def install(log_in, token=TOKEN):
        monkeypatch.setenv("DWAVE_API_TOKEN", token)
        for name in ("DWaveSampler", "LeapHybridSampler"):
            monkeypatch.setattr(dwave.system, name, log_in)

    return install


def run(folder, text=SUITE):
    (folder / "suite.toml").write_text(text)
    return qb.run(folder / "suite.toml", out=folder / "run", workers=0, report=False, backends=["dwave"])


def refuse(**config):
    raise SolverAuthenticationError


def test_a_named_qpu_needs_a_token(tmp_path):
    with pytest.raises(qb.InputError, match="No D-Wave token"):
        run(tmp_path)


@pytest.mark.parametrize("name", ["dwave", "dwave-hybrid"])
def test_the_service_is_not_contacted_before_sampling(name, service):
    service(refuse)
    sampler = get_sampler(name)
    with pytest.raises(ServiceError, match="refused the token"):
        sampler.sample(PAIR)


def test_a_refused_token_fails_the_run(tmp_path, service):
    service(refuse)
    study = run(tmp_path)
    assert study.failures and set(study.trials["status"]) == {"error"}


@pytest.mark.parametrize("token", [f"{TOKEN}\r", f" {TOKEN}\r\n"])
def test_space_around_a_token_is_dropped(service, token):
    given = {}
    service(lambda **config: given.update(config) or CountingQpu([]), token)
    get_sampler("dwave").sample(PAIR)
    assert given == {"token": TOKEN}


@pytest.mark.parametrize("token", [f"{TOKEN}\rmore", f"\ufeff{TOKEN}", f"{TOKEN} # mine"])
def test_a_token_that_no_header_could_hold_is_refused_unquoted(service, token):
    service(refuse, token)
    with pytest.raises(UnavailableError, match="unusual character") as raised:
        get_sampler("dwave")
    assert TOKEN not in str(raised.value)


def test_a_broken_configuration_is_reported_without_its_contents(tmp_path):
    (tmp_path / "dwave.conf").write_text(f"token {TOKEN}")
    with pytest.raises(UnavailableError, match="cannot be read") as raised:
        get_sampler("dwave")
    assert TOKEN not in str(raised.value)


def test_no_secret_that_an_error_quotes_is_kept(tmp_path, service, monkeypatch):
    quoted = (
        f"Invalid header value: {TOKEN + chr(13)!r}, key made-up-key, via http://me:made-up@proxy.invalid"
    )

    def fail(**config):
        raise ValueError(quoted)

    service(fail, f"{TOKEN}\r")
    monkeypatch.setenv("DWAVE_API_HEADERS", "X-Key: made-up-key")
    study = run(tmp_path)
    assert "Invalid header value" in study.trials["reason"].iloc[0]
    assert not any(b"made-up" in file.read_bytes() for file in study.path.rglob("*") if file.is_file())
    with pytest.raises(ServiceError) as raised:
        get_sampler("dwave-hybrid").sample(PAIR)
    assert TOKEN not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("name", "solver", "overridden"),
    [
        ("dwave", "Advantage_system4.1", False),
        ("dwave", "hybrid_binary_quadratic_model_version2", True),
        ("dwave-hybrid", "Advantage_system4.1", True),
        ("dwave-hybrid", "hybrid_binary_quadratic_model_version2", False),
    ],
)
def test_a_configured_solver_applies_only_to_its_own_kind(service, monkeypatch, name, solver, overridden):
    given = {}
    service(lambda **config: given.update(config) or refuse())
    monkeypatch.setenv("DWAVE_API_SOLVER", solver)
    with pytest.raises(ServiceError):
        get_sampler(name).sample(PAIR)
    assert ("solver" in given) == overridden


@pytest.mark.parametrize(("longest_job", "annealing_time"), [(1e9, 20), (1e6, 20), (1e6, 2000)])
def test_reads_are_split_into_jobs_within_the_solvers_limits(longest_job, annealing_time):
    jobs, options = [], {"annealing_time": annealing_time}
    sampler = QpuSampler(CountingQpu(jobs, problem_run_duration_range=[0, longest_job]))
    reads = take_reads(sampler, PAIR, reads=30_000, sweeps=1, rng=np.random.default_rng(0), options=options)
    assert sum(jobs) == len(reads.states) == 30_000
    # Advantage takes about 15 ms to program, and at most about 260 microseconds between anneals.
    assert max(jobs) <= 10_000 and 15_000 + max(jobs) * (annealing_time + 260) <= longest_job
    assert reads.measured["qpu_s"] == pytest.approx(len(jobs) * JOB_S)


def test_the_login_is_not_timed_and_every_job_is_billed(tmp_path, service, monkeypatch):
    jobs, logins, usual = [], [], clock.perf_counter
    monkeypatch.setattr(clock, "perf_counter", lambda: usual() + 1e6 * len(logins))  # a very slow login
    service(lambda: logins.append(1) or CountingQpu(jobs))
    trials = run(tmp_path, SUITE + 'retrain = { methods = ["annealed"], scenarios = ["steady"] }').trials
    assert trials[["status", "role", "hardware"]].drop_duplicates().values.tolist() == [
        ["ok", "quantum", "QPU"]
    ]
    assert set(trials["anneal_schedule"].dropna()) == {"[[0, 0], [50, 1]]"}
    assert (trials[["wall_s", "training_s", "sampling_s"]].max() < 1e6).all()
    # The mock chip is too small for the higher degrees, which cost those candidates and not the trial.
    assert 0 < trials.query("method == 'annealed-kan'")["failed_candidates"].item() < 5
    assert trials["qpu_s"].sum() == pytest.approx(len(jobs) * JOB_S, rel=1e-3)
