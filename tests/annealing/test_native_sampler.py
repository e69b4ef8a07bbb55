import unittest

import dimod
import dimod.testing
import neal
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmlbench import AnnealingSampler, InputError
from qmlbench.backends import threads

ONE_AT_A_TIME, ABREAST = 8, 40  # read counts that take each kernel on a small model


@dimod.testing.load_sampler_bqm_tests(AnnealingSampler)
class TestDimodConformance(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(AnnealingSampler())


def glass(size, density=1.0, seed=0, vartype="SPIN"):
    rng = np.random.default_rng(seed)
    couplings = np.triu(rng.normal(size=(size, size)) * (rng.random((size, size)) < density), 1)
    return dimod.BQM(rng.normal(size=size), couplings, 1.5, vartype)


@given(st.integers(1, 12), st.sampled_from(["SPIN", "BINARY"]), st.integers(-200, 200), st.integers(0, 99))
def test_finds_the_ground_state_at_any_scale(size, vartype, power, seed):
    bqm = glass(size, seed=seed, vartype=vartype)
    bqm.scale(10.0**power)
    found = AnnealingSampler().sample(bqm, num_reads=ABREAST, num_sweeps=100, seed=seed)
    assert found.first.energy == pytest.approx(dimod.ExactSolver().sample(bqm).first.energy, rel=1e-9, abs=0)


@pytest.mark.parametrize(("size", "density"), [(31, 1), (33, 1), (64, 1), (130, 1), (300, 0.02)])
def test_reads_are_local_minima_with_their_true_energies(size, density):
    bqm = glass(size, density)
    found = AnnealingSampler().sample(bqm, num_reads=ABREAST, num_sweeps=5, seed=1)
    np.testing.assert_allclose(found.record.energy, bqm.energies(found), atol=1e-9)
    for state, energy in zip(found.record.sample, found.record.energy, strict=True):
        assert (
            bqm.energies((state * (1 - 2 * np.eye(size, dtype=np.int8)), found.variables)).min()
            > energy - 1e-5
        )


@pytest.mark.parametrize("idle", [0, 100, 300], ids=["abreast", "dense", "sparse"])
def test_a_constant_temperature_gives_the_boltzmann_distribution(idle):
    small, reads = glass(4, seed=3, vartype="BINARY"), 6000
    bqm = small.copy()
    bqm.add_linear_from((4 + extra, 50.0) for extra in range(idle))
    found = AnnealingSampler().sample(bqm, num_reads=reads, num_sweeps=30, beta_range=(1, 1), seed=0)
    states = np.arange(16)[:, None] >> np.arange(4) & 1
    expected = np.exp(-small.energies((states, range(4))))
    expected *= reads / expected.sum()
    counts = np.bincount(found.record.sample[:, :4] @ 2 ** np.arange(4), minlength=16)
    assert ((counts - expected) ** 2 / expected).sum() < 37.7  # chi-squared, 15 degrees of freedom, p = 0.001


@pytest.mark.parametrize("size", [50, 150])
def test_a_seed_gives_the_same_samples_at_any_thread_count(size, monkeypatch):
    def sample(count, seed):
        monkeypatch.setattr(threads, "_count", count)
        return AnnealingSampler().sample(glass(size), num_reads=70, num_sweeps=40, seed=seed).record

    assert np.array_equal(sample(1, 5), sample(3, 5))
    assert not np.array_equal(sample(1, 5).sample, sample(1, 6).sample)


@pytest.mark.parametrize(("size", "density"), [(50, 1), (120, 1), (300, 0.02)])
def test_energies_are_no_worse_than_neals_at_equal_sweeps(size, density):
    ours, theirs = (
        sampler.sample(glass(size, density), num_reads=64, num_sweeps=100, seed=1).record.energy
        for sampler in (AnnealingSampler(), neal.SimulatedAnnealingSampler())
    )
    assert ours.mean() < theirs.mean() + 2 * np.sqrt((ours.var() + theirs.var()) / 64)


@pytest.mark.parametrize("reads", [ONE_AT_A_TIME, ABREAST])
def test_a_huge_bias_does_not_round_the_small_ones_away(reads):
    bqm = glass(10, vartype="BINARY")
    lowest = dimod.ExactSolver().sample(bqm).first.energy
    bqm.add_linear("huge", 1e12)
    assert AnnealingSampler().sample(bqm, num_reads=reads, seed=0).first.energy == pytest.approx(lowest)


@pytest.mark.parametrize(
    ("extra_spins", "coupling", "field"),
    [
        (1, 0.1, 0),
        (1, 1e-3, 0),
        (1, 1e-9, 0),
        (1, 0, 1e-6),
        (1, 0, 1e4),
        (1, 0, 1e9),
        (1, 0, 1e30),
        (15, 1e-6, 0),
    ],
)
def test_loose_or_stiff_spins_do_not_spoil_the_temperatures(extra_spins, coupling, field):
    plain = glass(150)
    extended = plain.copy()
    for spin in range(extra_spins):
        extended.add_quadratic(spin, 150 + spin, coupling)
        extended.add_linear(150 + spin, field)
    before, after = (
        AnnealingSampler().sample(bqm, num_reads=400, num_sweeps=30, seed=1) for bqm in (plain, extended)
    )
    own_energies = plain.energies((after.record.sample[:, :150], range(150)))
    standard_error = np.sqrt((own_energies.var() + before.record.energy.var()) / 400)
    assert own_energies.mean() < before.record.energy.mean() + 3 * standard_error
    if extra_spins == 1:
        assert after.info["beta_range"] == pytest.approx(before.info["beta_range"], rel=0.5)
    if field:
        assert (after.record.sample[:, 150] == -1).all()


@pytest.mark.parametrize("size", [40, 200])
def test_reads_annealed_in_16_bits_are_finished_in_32(size):
    """Whole couplings leave many ties, which only the differences that 16 bits round away can break."""
    rng = np.random.default_rng(size)
    couplings = np.triu(rng.choice([-1.0, 1.0], (size, size)) + 1e-5 * rng.normal(size=(size, size)), 1)
    bqm = dimod.BQM(np.ones(size), couplings, 0, "SPIN")
    spins = AnnealingSampler().sample(bqm, num_reads=200, num_sweeps=3, seed=0).record.sample
    assert (spins * (1 + spins @ (couplings + couplings.T))).max() < 1e-5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_read": 3}, "Did you mean 'num_reads'"),
        ({"num_reads": 0}, "num_reads"),
        ({"num_sweeps": 2.5}, "2.5"),
        ({"seed": -1}, "seed"),
        ({"beta_range": (0, 1)}, "beta_range"),
        ({"num_reads": 10**13}, "memory"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        AnnealingSampler().sample(glass(3), **options)


@pytest.mark.parametrize("bias", [np.nan, np.inf])
def test_a_bias_that_is_not_finite_is_refused(bias):
    with pytest.raises(InputError, match="NaN or infinite"):
        AnnealingSampler().sample(dimod.BQM({0: 1, 1: 1}, {(0, 1): bias}, 0, "BINARY"))
