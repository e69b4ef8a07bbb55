"""A circuit as a differentiable function of a layer's inputs and weights, in NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qmlbench.backends.device import Device
from qmlbench.backends.gradients import Objective, Shifts, from_forward_runs
from qmlbench.backends.program import Program
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.formulas.columns import depending_on
from qmlbench.circuits.lifting import Lifted, reading_name
from qmlbench.circuits.pauli import parse_pauli
from qmlbench.records.base import Array

_MOST_QUBITS_COUNTED = 12  # a table of counts has a column for every outcome
_ROUNDING = 1e-13
_NEARLY_ZERO = 1e-8  # balances the error of moving an amplitude against that of dividing by it


class Evaluation(NamedTuple):
    outputs: Array  # (rows, outputs)
    # From the derivatives by the outputs, and the symbols that need them, to those by all symbols.
    pull_back: Callable[[Array, tuple[int, ...]], Array]


class LayerCircuit:
    """The symbols of `lifted` are the features and then the weights, and its observables are the outputs."""

    def __init__(self, lifted: Lifted, features: int) -> None:
        self.lifted, self.features = lifted, features
        observables = lifted.observables
        self.words = list(dict.fromkeys(word for each in observables for _, word in each.terms))
        places = {word: place for place, word in enumerate(self.words)}
        self._scales = np.zeros((len(self.words), len(observables)))
        for output, observable in enumerate(observables):
            for scale, word in observable.terms:
                self._scales[places[word], output] += scale
        self._constants = np.array([each.constant for each in observables])
        self._programs: dict[Device, Program] = {}
        self._columns: dict[tuple[int, ...], list[int]] = {}

    def evaluate(self, values: Array, device: Device, rng: np.random.Generator | None) -> Evaluation:
        """`values` is (rows, symbols). Only shots need `rng`."""
        if device not in self._programs:
            self._programs[device] = get_backend(device.backend).compile(self.lifted.circuit, device.noise)
        program, parameters = self._programs[device], self._parameters(values)
        if device.shots and rng:
            expectations = self._sampler(program, parameters, device.shots, rng)
        else:
            expectations = program.expectations(parameters, self.words)
        outputs, back_to_readings = self.outputs(values, expectations)

        def pull_back(by_output: Array, wanted: tuple[int, ...]) -> Array:
            direct, by_reading = back_to_readings(by_output)
            by_word, columns, at = by_reading @ self._scales.T, self._columns_moved_by(wanted), parameters
            if self.lifted.circuit.prepares_state and device.is_ideal and wanted[0] < self.features:
                at = self._parameters(self._without_zeros(values))
            by_column = np.zeros(at.shape)
            if device.shots and rng:
                objective = _SampledObjective(self.words, device.shots, rng, by_word, sampler=self._sampler)
                by_column[:, columns] = from_forward_runs("parameter-shift", program, at, objective, columns)
            else:
                by_column[:, columns] = program.gradient(at, self.words, by_word, columns=columns)
            formulas = self.lifted.parameters
            return direct + (formulas.pull_back(at, by_column) if formulas.steps else by_column)

        return Evaluation(outputs, pull_back)

    def outputs(
        self, values: Array, expectations: Array
    ) -> tuple[Array, Callable[[Array], tuple[Array | float, Array]]]:
        """From the words' expectations, with the way back to the symbols and the observables."""
        readings = expectations @ self._scales + self._constants
        # A probability that rounding took past 0 or 1 would break a logarithm.
        clipped = readings.clip(0, 1)
        readings = np.where(np.abs(readings - clipped) < _ROUNDING, clipped, readings)
        results = self.lifted.postprocessing
        if results is None:
            return readings, lambda by_output: (0.0, by_output)
        names = [*self.lifted.symbols, *map(reading_name, range(readings.shape[1]))]
        known, read = np.hstack([values, readings]), [names.index(name) for name in results.columns.names]

        def pull_back(by_output: Array) -> tuple[Array, Array]:
            table = results.columns(known[:, read])
            by_column, by_known = np.zeros(table.shape), np.zeros(known.shape)
            for angle, derivative in zip(results.angles, by_output.T, strict=True):
                for column, scale in angle.terms:
                    by_column[:, column] += scale * derivative
            by_known[:, read] = results.columns.pull_back(table, by_column)
            return by_known[:, : values.shape[1]], by_known[:, values.shape[1] :]

        return results(known[:, read]), pull_back

    def made_up_outputs(self, values: Array, rng: np.random.Generator) -> Array:
        """Those of a random state without entanglement. They have the right form, and need no circuit."""
        qubits = self.lifted.circuit.qubits
        bloch = rng.normal(size=(3, qubits, len(values)))
        bloch /= np.linalg.norm(bloch, axis=0)
        factors = ([bloch["XYZ".index(axis), q] for q, axis in parse_pauli(w, qubits)] for w in self.words)
        return self.outputs(values, np.column_stack([np.prod(each, axis=0) for each in factors]))[0]

    def _parameters(self, values: Array) -> Array:
        return self.lifted.parameters(values) if self.lifted.parameters.steps else values

    def _columns_moved_by(self, symbols: tuple[int, ...]) -> list[int]:
        """Hardware would shift only these, so only they are charged."""
        if symbols not in self._columns:
            self._columns[symbols] = sorted(depending_on(symbols, self.lifted.parameters.steps_by_column))
        return self._columns[symbols]

    def _without_zeros(self, values: Array) -> Array:
        """The angles that prepare a state have no derivative where two amplitudes are zero. The state has."""
        moved, rows = values.copy(), values[:, : self.features]
        size = np.abs(rows).max(axis=1, keepdims=True)
        moved[:, : self.features] = np.where(rows == 0, _NEARLY_ZERO * size, rows)
        return moved

    @cached_property
    def _sampler(self) -> "_Sampler":
        return _Sampler(self.words, self.lifted.circuit.qubits)


class _Sampler:
    """Words of Z alone share their shots, as on hardware, so that probabilities come out as frequencies."""

    def __init__(self, words: Sequence[str], qubits: int) -> None:
        self.words = words
        parsed = [parse_pauli(word, qubits) for word in words]
        self.shared = [place for place, word in enumerate(parsed) if all(axis == "Z" for _, axis in word)]
        self.read = sorted({qubit for place in self.shared for qubit, _ in parsed[place]})
        if len(self.read) > _MOST_QUBITS_COUNTED:
            self.shared, self.read = [], []
        self.others = sorted(set(range(len(words))) - set(self.shared))
        bits = {qubit: 1 << place for place, qubit in enumerate(reversed(self.read))}
        masks = np.array([sum(bits[qubit] for qubit, _ in parsed[place]) for place in self.shared], np.int64)
        self.signs = (-1.0) ** np.bitwise_count(np.arange(1 << len(self.read))[:, None] & masks)

    def __call__(self, program: Program, rows: Array, shots: int, rng: np.random.Generator) -> Array:
        expectations = np.empty((len(rows), len(self.words)))
        if self.shared:
            expectations[:, self.shared] = program.sample(rows, shots, rng, self.read) @ self.signs / shots
        if self.others:
            words = [self.words[place] for place in self.others]
            expectations[:, self.others] = program.expectations(rows, words, shots, rng)
        return expectations


@dataclass(frozen=True, kw_only=True)
class _SampledObjective(Objective):
    sampler: _Sampler

    def __call__(self, program: Program, batch: Array, rows: Array) -> Array:
        assert self.shots and self.weights is not None
        return (self.sampler(program, batch, self.shots, self.rng) * self.weights[rows]).sum(axis=1)

    def shifted(self, program: Program, rows: Array, shifts: Shifts) -> Array:
        """A backend's shortcut would give each word shots of its own."""
        run = self.run_shifted if len(self.sampler.shared) > 1 else super().shifted
        return run(program, rows, shifts)
