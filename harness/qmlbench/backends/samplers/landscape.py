"""A QUBO made ready to anneal: the precision and the temperatures that suit it."""

import dimod
import numpy as np

from qmlbench.backends.samplers import entries, schedule, sweeps
from qmlbench.backends.samplers.integers import IntegerModel
from qmlbench.backends.samplers.sweeps import BLOCK
from qmlbench.backends.threads import in_parallel
from qmlbench.errors import InputError
from qmlbench.records.base import Array

_PROBE_SEEDS = np.random.RandomState(0).randint(2**62, size=5, dtype=np.int64)
_FINEST_GAP = 32  # times the rounding error of a field; a smaller gap may be an artefact of 32 bits
_FINEST_IN_16_BITS = 8  # the same for 16 bits, whose reads are finished in 32
_MOST_IN_16_BITS = 4096  # variables
_UPDATES_PER_CALL = 2**21  # enough to outweigh Python's overhead, and few enough to notice Ctrl-C
_NOISE = 2.5  # a variable sleeps while its gaps are all below this many times the temperature


class Landscape:
    """Holds 32-bit coefficients, or 64-bit ones if the gaps around local minima are too fine for those.

    A variable's gap is what it costs to flip it. With `tuned`, the aim is low energy and not the Boltzmann
    distribution, which allows the shortcuts that `sample` lists.
    """

    def __init__(self, bqm: dimod.BinaryQuadraticModel, *, tuned: bool = True) -> None:
        binary = bqm if bqm.vartype is dimod.BINARY else bqm.change_vartype(dimod.BINARY, inplace=False)
        linear, (rows, columns, values), self._offset = binary.to_numpy_vectors(sort_labels=False)
        self._linear, self._tuned = linear.astype(float), tuned
        self._couplings = np.asarray(rows, np.int32), np.asarray(columns, np.int32), np.asarray(values, float)
        pull = np.zeros(len(linear))  # the most that its neighbours can add to each variable's field
        entries.add_sizes(*self._couplings, pull)
        if not np.isfinite(pull + self._linear).all():
            raise InputError("The model has a bias that is NaN or infinite.")
        biases = _without_excess(self._linear, pull) if tuned else self._linear
        reach = np.abs(biases) + pull
        largest = float(reach.max())
        matters = reach > 1e-14 * largest  # the others have only rounding errors
        self._model = IntegerModel.of(biases, self._couplings, largest, np.int32)
        gaps, widest = _probe_gaps(self._model)
        if (gaps[matters] < _FINEST_GAP * self._model.rounding).any() and self._was_rounded(biases):
            self._model = IntegerModel.of(biases, self._couplings, largest, np.int64)
            gaps, widest = _probe_gaps(self._model)
        gaps = gaps[matters & (gaps > 1e-9 * reach)]
        self._gaps = schedule.usual_gaps(gaps) if len(gaps) else np.array([largest or 1.0])
        self._widest_gaps = np.where(widest > 1e-9 * reach, widest, np.inf)

    def beta_range(self) -> tuple[float, float]:
        """The inverse temperatures between which `betas` lie."""
        return schedule.beta_range(self._gaps)

    def betas(self, sweeps: int) -> Array:
        """An inverse temperature for each sweep."""
        return schedule.fitted_betas(self._gaps, sweeps)

    def sample(self, betas: Array, seeds: Array) -> tuple[Array, Array]:
        """A 0/1 row for each seed, after a sweep at each beta, and the energy of each row.

        If tuned, further sweeps descend to a local minimum, 16 bits are used on the way where they are fine
        enough, and a variable is seldom visited while it is so hot that its flips are mere noise.
        """
        model = self._quickest_model(len(seeds))
        wakes = np.searchsorted(betas, _NOISE / self._widest_gaps) if self._tuned else 0
        timetable = model.schedule(betas, wakes, quench=self._tuned)
        states, energies = np.empty((len(seeds), model.variables), dtype=np.int8), np.empty(len(seeds))
        abreast = model.runs_abreast(len(seeds))
        unit = BLOCK if abreast else 1  # reads abreast share a seed, so threads cannot divide them
        batch = BLOCK * max(1, _UPDATES_PER_CALL // (BLOCK * model.variables * (len(betas) + 8)))

        def share(start: int, stop: int) -> None:
            for first in range(start * unit, stop * unit, batch):
                group = slice(first, min(first + batch, stop * unit))
                fields = model.anneal(timetable, seeds[group], states[group], abreast=abreast)
                if model is not self._model:
                    step = self._model.scale / model.scale  # each term of a field is off by up to half of it
                    estimates, doubt = np.multiply(fields, step, order="C"), step * (model.variables // 2 + 2)
                    entries.settle(self._model.biases, self._model.matrix, estimates, doubt, states[group])
                sweeps.score(self._linear, *self._couplings, states[group], energies[group])

        in_parallel(share, -(-len(seeds) // unit), worthwhile=states.size * len(betas) > 100_000)
        return states, energies + self._offset

    def _quickest_model(self, reads: int) -> IntegerModel:
        model = self._model
        can_narrow = model.is_dense and model.biases.dtype == np.int32 and model.variables <= _MOST_IN_16_BITS
        if self._tuned and can_narrow and reads >= BLOCK // 2:
            coarse = model.in_16_bits()
            if self._gaps.min() >= _FINEST_IN_16_BITS * coarse.rounding:
                return coarse
        return model

    def _was_rounded(self, biases: Array) -> bool:
        scaled = np.concatenate([biases, self._couplings[2]]) * self._model.scale
        return bool((np.rint(scaled) != scaled).any())


def _without_excess(biases: Array, pull: Array) -> Array:
    """Biases, cut to a size that still outweighs the neighbours, so that a huge one rounds no other away."""
    reach = np.abs(biases) + pull
    if not reach.any():
        return biases
    reach = np.sort(reach[reach > 0])
    enough = 2 * pull + reach[(len(reach) - 1) // 2]
    return np.clip(biases, -enough, enough)


def _probe_gaps(model: IntegerModel) -> tuple[Array, Array]:
    """Each variable's median gap and its widest, over a few local minima."""
    minima = np.empty((len(_PROBE_SEEDS), model.variables), dtype=np.int8)
    fields = model.anneal(model.schedule(np.empty(0), quench=True), _PROBE_SEEDS, minima, abreast=False)
    gaps = np.sort(np.abs(fields), axis=0) / model.scale
    return gaps[len(gaps) // 2], gaps[-1]
