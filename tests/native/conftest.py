import numpy as np
import pytest
from numpy.testing import assert_allclose

from qmlbench.backends import threads
from qmlbench.backends.gradients import parameter_shift
from qmlbench.backends.native import execution, overlaps
from qmlbench.backends.registry import get_backend


@pytest.fixture(scope="session")
def check_against_numpy():
    """Compares all that the native backend can be asked with the plain reference."""

    def check(circuit, rows=5, jacobian=True):
        program, reference = get_backend("native").compile(circuit), get_backend("numpy").compile(circuit)
        params = np.random.default_rng(1).uniform(-4, 4, (rows, circuit.columns))
        last = circuit.qubits - 1
        words = ["Z0", f"Y{last}", f"X{last}", *[f"Y0 Y{last}", f"X0 Z{last}"] * (last > 0)]
        for ask in (
            lambda p: p.states(params),
            lambda p: p.overlaps(params),
            lambda p: p.probabilities(params, [last, 0] if last else None),
            lambda p: p.expectations(params, words),
        ):
            assert_allclose(ask(program), ask(reference), rtol=0, atol=1e-12)
        for word in (words[1], words[-1]) if jacobian else ():
            value, slopes = program.adjoint(params, word)
            assert_allclose(value, reference.expectation(params, word), rtol=0, atol=1e-12)
            assert_allclose(slopes[:2], parameter_shift(reference, params[:2], word), rtol=0, atol=1e-11)

    return check


@pytest.fixture
def use_threads(monkeypatch):
    """Sets a thread count that even the smallest job will use."""
    for module in (execution, overlaps):
        monkeypatch.setattr(module, "CYCLES_PER_THREAD", 1)
    return lambda count: monkeypatch.setattr(threads, "_count", count)
