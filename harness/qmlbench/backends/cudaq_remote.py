"""CUDA-Q's remote targets, compiled as for their devices and emulated here without noise."""

from collections.abc import Sequence

from qmlbench.backends.cudaq_backend import build_kernel
from qmlbench.backends.cudaq_runtime import load_cudaq, running_on
from qmlbench.backends.hardware.counts import Batch, Counts, CountsBackend, Ticket
from qmlbench.backends.program import Noise
from qmlbench.errors import InputError

# The targets `iqm` and `quantum_machines` are missing because they contact their services even to emulate.
_EMULATED = ("anyon", "braket", "infleqtion", "ionq", "oqc", "qbraid", "quantinuum", "scaleway")


class CudaqRemoteBackend(CountsBackend):
    is_billed = False

    def __init__(self, option: str) -> None:
        self.name, self._target = f"cudaq:{option}", option
        provider, _, mode = option.partition(":")
        if provider not in _EMULATED:
            raise InputError(
                f"Backend {self.name!r} is refused, because CUDA-Q contacts that service even to emulate it. "
                f"Use cudaq:NAME:emulate with one of: {', '.join(_EMULATED)}."
            )
        if mode != "emulate":
            raise InputError(
                f"Backend {self.name!r} is refused, because its spending cannot be limited: CUDA-Q neither "
                "caps a job's time nor finds a job whose ID was lost, and its providers bill by the shot or "
                f"the gate. Use cudaq:{provider}:emulate, which is free."
            )
        load_cudaq()

    def run(self, batches: Sequence[Batch], ticket: Ticket) -> list[list[Counts]]:
        return [self._sample(batch) for batch in batches]

    def _sample(self, batch: Batch) -> list[Counts]:
        circuit = batch.whole
        with running_on(self._target) as cudaq:
            kernel = build_kernel(cudaq, circuit, Noise(), measured=True)
            results = [
                cudaq.sample(kernel, angles, shots_count=batch.shots)
                for angles in circuit.gate_angles(batch.rows).tolist()
            ]
        return [{bits[::-1]: count for bits, count in result.items()} for result in results]
