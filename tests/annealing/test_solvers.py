from importlib.metadata import EntryPoint, EntryPoints

import dimod
import dwave.system
import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler
from dwave.system.testing import MockDWaveSampler, MockLeapHybridSolver

from qmlbench import AnnealedKANRegressor, InputError
from qmlbench.backends.samplers import registry
from qmlbench.backends.samplers.cloud import HybridSampler, QpuSampler
from qmlbench.backends.samplers.reads import take_reads
from qmlbench.backends.samplers.registry import get_sampler, sampler_names
from qmlbench.errors import UnavailableError

pytestmark = [
    pytest.mark.usefixtures("no_dwave_account"),
    pytest.mark.filterwarnings("ignore::dimod.exceptions.SamplerUnknownArgWarning"),
]


def dense(size, vartype="BINARY"):
    """Labelled in descending order, which samplers that sort their columns will change."""
    bqm = dimod.generators.gnp_random_bqm(size, 1.0, vartype, random_state=size, bias_generator=_normal)
    return bqm.relabel_variables({i: 100 - i for i in range(size)}, inplace=False)


def _normal(count):
    return np.random.default_rng(count).normal(size=count)


def reads_of(sampler, bqm, seed=0, **options):
    return take_reads(sampler, bqm, reads=20, sweeps=200, rng=np.random.default_rng(seed), options=options)


def mock_qpu():
    return MockDWaveSampler(
        topology_type="pegasus",
        topology_shape=[3],
        parameter_warnings=False,
        substitute_sampler=SimulatedAnnealingSampler(),
        substitute_kwargs={"seed": 1},
    )


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
@pytest.mark.parametrize("name", ["native", "neal", "tabu", "exact", "dwave-emulated"])
def test_each_local_solver_finds_the_ground_state_in_the_models_order(name, vartype):
    bqm = dense(14, vartype)
    reads = reads_of(get_sampler(name), bqm)
    np.testing.assert_allclose(bqm.energies((reads.states, list(bqm.variables))), reads.energies, atol=1e-9)
    assert reads.energies.min() == pytest.approx(dimod.ExactSolver().sample(bqm).first.energy)
    assert np.array_equal(reads.states, reads_of(get_sampler(name), bqm).states)


def test_enumeration_crosses_blocks_and_refuses_a_large_model():
    bqm = dense(19)
    assert reads_of(get_sampler("exact"), bqm).energies[0] == pytest.approx(
        dimod.ExactSolver().sample(bqm).record.energy.min()
    )
    with pytest.raises(UnavailableError, match="up to 32 variables, and this problem has 33"):
        reads_of(get_sampler("exact"), dense(33))


def test_an_option_that_neal_would_ignore_is_refused():
    with pytest.raises(InputError, match="Did you mean 'beta_range'"):
        reads_of(get_sampler("neal"), dense(3), beta_rang=(1, 2))


def test_a_tiny_coupling_does_not_spoil_neal():
    bqm = dense(60, "SPIN")
    bqm.set_quadratic(100, 99, 1e-200)
    unaided = get_sampler("neal").sample(bqm, num_reads=20, num_sweeps=200, seed=0).record.energy
    assert reads_of(get_sampler("neal"), bqm).energies.mean() < unaided.mean() - 5


@pytest.mark.parametrize("topology", ["pegasus", "zephyr"])
def test_emulation_embeds_for_real(topology):
    firm, loose = (
        reads_of(
            get_sampler("dwave-emulated"), dense(30), topology=topology, chain_strength=strength
        ).measured
        for strength in (20.0, 0.01)
    )
    # A qubit has at most 20 couplers, so each of 30 mutual neighbours needs a chain.
    assert firm["physical_qubits"] >= 60 and firm["longest_chain"] >= firm["mean_chain"] >= 2
    assert firm["chain_break_fraction"] < 0.01 < 0.3 < loose["chain_break_fraction"]
    assert registry.hardware_of("dwave-emulated") == "classical emulation"


def test_a_sparse_model_embeds_where_its_clique_would_not():
    ring = dimod.BQM({}, {(i, (i + 1) % 40): -1.0 for i in range(40)}, 0.0, "SPIN")
    assert reads_of(QpuSampler(mock_qpu()), ring).energies.min() == -40


def test_the_qpu_gets_its_settings_and_its_times_are_kept_apart():
    qpu, sent, bqm, schedule = mock_qpu(), {}, dense(10), [[0, 0], [5, 0.4], [30, 1]]
    sample = qpu.sample
    qpu.sample = lambda model, **options: sent.update(options, model=model) or sample(model, **options)
    reads = reads_of(QpuSampler(qpu), bqm, anneal_schedule=schedule, chain_strength=3.0)
    assert (sent["num_reads"], sent["anneal_schedule"], len(reads.states)) == (20, schedule, 20)
    assert min(sent["model"].spin.quadratic.values()) == pytest.approx(-3.0)
    assert reads.measured["physical_qubits"] == sent["model"].num_variables > 10
    assert reads.measured["qpu_s"] == pytest.approx(8550.28e-6)  # the mock's constant, in microseconds
    assert 0 < reads.measured["embedding_s"] < reads.seconds
    assert reads.energies.min() == pytest.approx(dimod.ExactSolver().sample(bqm).first.energy)


def test_a_model_that_cannot_embed_says_so():
    with pytest.raises(UnavailableError, match="Cannot embed 60 variables with 1,770 couplings in a pegasus"):
        reads_of(QpuSampler(mock_qpu()), dense(60))


def test_the_hybrid_solver_trains_a_network():
    leap = object.__new__(dwave.system.LeapHybridSampler)  # its constructor would build a cloud client
    leap.solver, X = MockLeapHybridSolver(), np.linspace(0, 1, 30)[:, None]
    model = AnnealedKANRegressor(degree=2, sampler=HybridSampler(leap), sampler_options={"time_limit": 1})
    assert model.fit(X, X[:, 0] ** 2).score(X, X[:, 0] ** 2) > 0.99


@pytest.mark.parametrize("name", ["native", "exact", "dwave-emulated"])
def test_another_samplers_option_is_dropped_with_dimods_warning(name):
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning, match="annealing_time"):
        assert len(get_sampler(name).sample(dense(3), annealing_time=20)) == 1


def test_another_package_adds_a_sampler(monkeypatch):
    added = [EntryPoint(name, "dimod:RandomSampler", "qmlbench.samplers") for name in ("dice", "native")]
    monkeypatch.setattr("qmlbench.backends.plug_ins.entry_points", EntryPoints(added).select)
    monkeypatch.setattr(registry, "sampler_plug_ins", registry.sampler_plug_ins.__wrapped__)
    assert sampler_names().count("dice") == sampler_names().count("native") == 1
    assert reads_of(get_sampler("dice"), dense(5)).states.shape == (20, 5)
    assert not isinstance(get_sampler("native"), dimod.RandomSampler)
    with pytest.raises(InputError, match="Did you mean 'neal'"):
        get_sampler("nael")
