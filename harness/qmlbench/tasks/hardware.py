"""A trial on a device: it tunes and trains on a simulator, and only its test rows meet the device.

A trial never talks to the device. It is first rehearsed, to learn which circuits its chosen model needs,
and is run again once the run has fetched their counts. See `running/hardware.py`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qmlbench.backends.device import Demand, imposing
from qmlbench.backends.hardware.counts import Batch, Counts, CountsBackend, answering
from qmlbench.backends.hardware.pace import shot_seconds, usual_delay
from qmlbench.backends.ledger import Ledger, unrecorded
from qmlbench.backends.registry import get_backend, is_hardware
from qmlbench.circuits.storage import CIRCUIT_KEY, circuit_arrays, with_plain_columns
from qmlbench.errors import InputError, RefusedError, UnavailableError
from qmlbench.records.base import Array
from qmlbench.records.trial import TESTED_CIRCUIT, Testing
from qmlbench.tasks.base_method import BaseMethod
from qmlbench.tasks.context import IDEAL_BACKEND, Context, DeviceTest, Outcome
from qmlbench.tasks.protocol.method import Method
from qmlbench.tasks.protocol.model import Model
from qmlbench.tasks.suite import Suite


class Tested(NamedTuple):
    predicted: Array
    probabilities: Array | None
    outcome: Outcome  # what the test cost, with no scores


def device_named(name: str) -> CountsBackend:
    backend = get_backend(name)
    assert isinstance(backend, CountsBackend)
    return backend


def backends_for(suite: Suite, method: BaseMethod, named: Sequence[str]) -> list[str]:
    """Those named, and the simulators beside which each device's score is set."""
    devices = [name for name in named if is_hardware(name)]
    if not devices:
        return list(named)
    if not isinstance(method, Method):
        raise InputError(
            f"Only a model's test rows are sent to {devices[0]}, and {method.name!r} of suite {suite.name!r} "
            "has none. Name a suite that predicts labels, such as kernel or variational."
        )
    if not method.takes("shots"):
        raise InputError(
            f"Method {method.name!r} takes one shot of each of very many circuits, which is not offered on "
            f"{devices[0]}. Leave it out."
        )
    if not suite.shots:
        raise InputError(f"Backend {devices[0]!r} returns only counts. Say how many with --shots.")
    if suite.noise:
        raise InputError(f"Backend {devices[0]!r} has its own noise. Leave `noise` out of the suite.")
    return list(dict.fromkeys([*named, *(device_named(name).stand_in for name in devices), IDEAL_BACKEND]))


def on_stand_in(context: Context[Any]) -> Context[Any]:
    """The context in which a trial on a device tunes and trains."""
    if context.device_test is None:
        return context
    stand_in = device_named(context.device_test.backend).stand_in
    return replace(context, trial=context.trial.model_copy(update={"backend": stand_in}))


def predict_test_rows(context: Context[Any], model: Model, rows: Array) -> Tested:
    """Call it with the clock running. It also notes what a quote needs to know of the test."""
    with Ledger().recording() as ledger:
        predictions = model.predict_prepared(rows)
    with unrecorded():
        outcome = _cost_of_test(ledger, context.is_first_repeat)
        if (test := context.device_test) is not None:
            counted, outcome.asked = _predict_from_counts(context, test, model, rows)
            predictions = counted if test.counts else predictions
    return Tested(*predictions, outcome)


def _cost_of_test(ledger: Ledger, stores_circuit: bool) -> Outcome:
    if not ledger.uses:
        return Outcome(metrics={})
    use = max(ledger.uses.values(), key=lambda each: len(each.circuit.gates))
    testing = Testing(
        circuits=ledger.circuits,
        shots=ledger.shots,
        is_overlap=use.is_overlap,
        seconds_per_shot=shot_seconds(usual_delay(use.route.device), use.route.seconds)
        if use.route
        else None,
    )
    arrays = {}
    if stores_circuit:
        arrays[TESTED_CIRCUIT] = circuit_arrays(with_plain_columns(use.circuit))[CIRCUIT_KEY]
    return Outcome(metrics={}, testing=testing, arrays=arrays, uncompared=arrays.keys())


def _predict_from_counts(
    context: Context[Any], test: DeviceTest, model: Model, rows: Array
) -> tuple[tuple[Array, Array | None], list[Batch]]:
    asked: dict[str, Batch] = {}

    def answer(batch: Batch) -> list[Counts]:
        # A model may ask twice, for its predictions and for its probabilities. It is paid for once.
        asked[batch.key] = batch
        if not test.counts:
            return _made_up_counts(batch, test.rehearsal)
        if batch.key not in test.counts:
            raise RuntimeError("the model now asks for other circuits than those that the device ran")
        return test.counts[batch.key]

    demand = Demand(test.backend, context.suite.shots)
    with imposing(demand), answering(test.backend, answer), Ledger().recording() as ledger:
        try:
            predictions = model.predict_prepared(rows)
        except UnavailableError as error:
            raise RefusedError(f"Cannot test {model.method.name!r} on the device. {error}") from error
    if {use.backend for use in ledger.uses.values()} != {test.backend}:
        raise RefusedError(
            f"Cannot test {model.method.name!r} on {test.backend}, because its predictions do not run all "
            "their circuits on the run's backend. Build it on qb.QuantumKernel or qb.VariationalClassifier, "
            "and call that when it predicts."
        )
    return predictions, list(asked.values())


def _made_up_counts(batch: Batch, rehearsal: int) -> list[Counts]:
    """They differ between rehearsals, which exposes a model whose later circuits depend on earlier counts."""
    rng, qubits = np.random.default_rng([rehearsal, int(batch.key, 16)]), batch.circuit.qubits
    others = rng.integers(2, size=(len(batch.rows), qubits))
    others[~others.any(axis=1), 0] = 1
    zeros = rng.integers(batch.shots + 1, size=len(batch.rows)).tolist()
    return [
        {"0" * qubits: count, "".join(map(str, bits)): batch.shots - count}
        for count, bits in zip(zeros, others.tolist(), strict=True)
    ]
