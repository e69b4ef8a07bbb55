"""What a suite's methods were and how they ran, in sentences made from their trials' records alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from qmlbench.records.base import Scalar
from qmlbench.records.trial import Conditions, DeviceRoute, InputsSeen, TrialRecord
from qmlbench.reporting.wording import columns_seen, counted, listed, number, reduction_of, title
from qmlbench.tasks.suite import CONSTANT

_MITIGATIONS = {
    "readout": "inverting each qubit's readout errors",
    "diagonal": "dividing out the Gram matrix's diagonal",
}


def condition_sentences(records: Sequence[TrialRecord]) -> Iterator[str]:
    """Of finished trials. Methods of which the same is true share a sentence."""
    records = [record for record in records if record.method != CONSTANT]
    for describe in (_identity, _inputs, _device, _settings, _stopping):
        yield from _shared_sentences(records, describe)
    yield from _samples(records)


def device_sentences(records: Sequence[TrialRecord]) -> Iterator[str]:
    return _shared_sentences(records, _device)


def setting_words(name: str, values: Iterable[Scalar]) -> str:
    """
    >>> setting_words("batch_size", [16, 32]), setting_words("intercept", [False])
    ('batch size: 16 or 32', 'intercept: off')
    """
    return f"{title(name.replace('__', ' '))}: {_either(map(_value, values))}"


def _shared_sentences(
    records: Sequence[TrialRecord], describe: Callable[[Sequence[TrialRecord]], str]
) -> Iterator[str]:
    by_method: dict[str, list[TrialRecord]] = defaultdict(list)
    for record in records:
        by_method[record.method].append(record)
    methods_by_words: dict[str, list[str]] = defaultdict(list)
    for method, own in by_method.items():
        if words := describe(own):
            methods_by_words[words].append(method)
    for words, methods in methods_by_words.items():
        yield f"{'The methods' if methods[1:] else 'The method'} {listed(methods)} {words}."


def _identity(records: Sequence[TrialRecord]) -> str:
    """Only where the name leaves it open. A table describes the others."""
    first = records[0]
    is_told = first.conditions.description and (first.is_own or first.conditions.libraries)
    return f"used {first.conditions.description}" if is_told else ""


def _inputs(records: Sequence[TrialRecord]) -> str:
    datasets_by_view: dict[str, dict[str, None]] = defaultdict(dict)
    datasets_by_scaling: dict[str, dict[str, None]] = defaultdict(dict)
    samples = set()
    for record in records:
        if inputs := record.conditions.inputs:
            datasets_by_view[columns_seen(inputs) or "all columns"][record.dataset] = None
            datasets_by_scaling[_scaling(inputs)][record.dataset] = None
            samples.add(inputs.tuning_rows)
    if not datasets_by_view:
        return ""
    words = f"saw {_by_dataset(datasets_by_view)}, {_by_dataset(datasets_by_scaling)}"
    if sizes := sorted(filter(None, samples)):
        words += f", with candidates tried on a sample of at most {counted(sizes[-1], 'training row')}"
    return words


def _samples(records: Sequence[TrialRecord]) -> Iterator[str]:
    """A sample of a long table, and for formats 1 and 2 any reduction, since they recorded no inputs."""
    methods_by_part: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for record in records:
        inputs = record.conditions.inputs
        if (inputs is None or inputs.training_rows) and (part := reduction_of(record)):
            methods_by_part[record.dataset, part][record.method] = None
    for (dataset, part), methods in methods_by_part.items():
        yield f"On {dataset}, {listed(methods)} saw {part}."


def _by_dataset(datasets_by_words: dict[str, dict[str, None]]) -> str:
    """What holds on most datasets, with the exceptions in brackets."""
    usual, *others = sorted(datasets_by_words, key=lambda words: -len(datasets_by_words[words]))
    if not others:
        return usual
    if any(datasets_by_words[usual].keys() & datasets_by_words[words].keys() for words in others):  # a sweep
        return "; or ".join(f"{words} (on {listed(names)})" for words, names in datasets_by_words.items())
    return f"{usual} ({'; '.join(f'on {listed(datasets_by_words[words])}, {words}' for words in others)})"


def _scaling(inputs: InputsSeen) -> str:
    if isinstance(inputs.scaling, tuple):
        return f"scaled to [{number(inputs.scaling[0])}, {number(inputs.scaling[1])}]"
    return "standardised" if inputs.scaling == "standard" else "unscaled"


def _device(records: Sequence[TrialRecord]) -> str:
    ran = [record.conditions for record in records if record.conditions.backends]
    if not ran:
        if samplers := [record.backend for record in records if "hardware" in record.metrics]:
            return f"annealed on {listed(dict.fromkeys(samplers))}"
        is_uncounted = all(
            record.role == "quantum" and record.metrics.get("circuits") is None for record in records
        )
        return "ran no circuit on qmlbench's backends, so none was counted" if is_uncounted else ""
    simulators = dict.fromkeys(backend for each in ran if not each.route for backend in each.backends)
    kinds = dict.fromkeys(kind for each in ran for kind in each.noise)
    rates = {kind: sorted({each.noise.get(kind, 0) for each in ran}) for kind in kinds}
    noise = [f"{title(kind)} {_either(map(_value, rates[kind]))}" for kind in kinds]
    values = ["exact values"] if any(not each.shots for each in ran) else []
    if shots := sorted({count for each in ran for count in each.shots}):
        values.append(f"{_either(map(number, shots))} {'shot' if shots == [1] else 'shots'} for each circuit")
    under = f"under {listed(noise)}" if noise else "without noise"
    places = [f"on the backend {listed(simulators)}, {under}"] if simulators else []
    places += _on_devices([each for each in ran if each.route])
    joint = "; " if places[1:] else ", "
    tested_on = dict.fromkeys(
        record.backend + ("" if use.is_billed else " (a local simulation)")
        for record in records
        if (use := record.conditions.device)
    )
    test = f", and was tested on {listed(tested_on)}" if tested_on else ""
    return f"ran {'; '.join(places)}{joint}with {' or '.join(values)}{test}"


def _on_devices(ran: Sequence[Conditions]) -> Iterator[str]:
    routes_by_backends: dict[tuple[str, ...], list[DeviceRoute]] = defaultdict(list)
    for each in ran:
        assert each.route is not None
        routes_by_backends[each.backends].append(each.route)
    for backends, routes in routes_by_backends.items():
        first = routes[0]
        dates = sorted({route.calibrated for route in routes if route.calibrated})
        qubits = sorted({qubit for route in routes for qubit in route.qubits})
        words = (
            f"on {listed(backends)}, under the gate, idle and readout errors of the device {first.device}"
            f"{f' as calibrated on {_either(dates)}' if dates else ''} "
            f"(on its {'qubits' if qubits[1:] else 'qubit'} {', '.join(map(str, qubits))}; "
            f"depth {_span(route.depth for route in routes)}; "
            f"two-qubit gates: {_span(route.two_qubit_gates for route in routes)})"
        )
        corrections = [_MITIGATIONS[name] for name in first.mitigation]
        yield f"{words}, corrected by {listed(corrections)}" if corrections else words


def _span(counts: Iterable[int]) -> str:
    """
    >>> _span([3, 3]), _span([12, 3, 5])
    ('3', '3 to 12')
    """
    ordered = sorted(counts)
    return " to ".join(dict.fromkeys(map(number, (ordered[0], ordered[-1]))))


def _settings(records: Sequence[TrialRecord]) -> str:
    values: dict[str, dict[Scalar, None]] = defaultdict(dict)
    for record in records:
        for name, value in record.conditions.settings.items():
            values[name][value] = None
    return (
        f"had fixed settings ({'; '.join(setting_words(*pair) for pair in values.items())})" if values else ""
    )


def _stopping(records: Sequence[TrialRecord]) -> str:
    reasons = Counter(record.conditions.stopped for record in records if record.conditions.stopped)
    if len(reasons) == 1:
        return f"stopped training {next(iter(reasons))}"
    parts = [f"{reason} in {counted(count, 'trial')}" for reason, count in reasons.most_common()]
    return f"stopped training {', and '.join(parts)}" if parts else ""


def _value(value: Scalar) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return number(value, 6) if isinstance(value, int | float) else str(value)


def _either(texts: Iterable[str]) -> str:
    *others, last = texts
    return f"{', '.join(others)} or {last}" if others else last
