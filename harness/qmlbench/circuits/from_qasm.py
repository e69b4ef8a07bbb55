"""Conversion from OpenQASM 2 and 3. Standard gates have Qiskit's matrices, global phase included."""

import re
from collections import ChainMap
from functools import cache
from typing import Any, NamedTuple

import openqasm3
from openqasm3 import ast

from qmlbench.circuits.circuit import ANGLE_GATES, FIXED_GATES, Angle, Circuit, Gate
from qmlbench.circuits.lifting import Lifted, natural_order, under_controls
from qmlbench.circuits.qasm_formulas import Evaluator, Scope
from qmlbench.circuits.qasm_syntax import parse_qasm
from qmlbench.errors import InputError, unknown_name

MAX_STEPS = 500_000  # gate calls and loop turns, once unrolled
MAX_REGISTER = 10_000
_WIDTHS = FIXED_GATES | ANGLE_GATES
# The rest of stdgates.inc and qelib1.inc, in terms of our own gates.
_LIBRARY = {
    **dict.fromkeys(["U", "u", "u3"], "(t, f, l) a { p(l) a; ry(t) a; p(f) a; }"),
    **dict.fromkeys(["p", "u1"], "(t) a { phase(t) a; }"),
    **dict.fromkeys(["cp", "cu1", "cphase"], "(t) a, b { ctrl @ phase(t) a, b; }"),
    **dict.fromkeys(["cx", "CX"], " a, b { ctrl @ x a, b; }"),
    **{f"c{name}": f" a, b {{ ctrl @ {name} a, b; }}" for name in ("y", "z", "h", "sx")},
    **{f"c{name}": f"(t) a, b {{ ctrl @ {name}(t) a, b; }}" for name in ("rx", "ry", "rz")},
    **{f"{name}dg": f" a {{ inv @ {name} a; }}" for name in ("s", "t", "sx")},
    "id": " a { }",
    "s": " a { phase(pi / 2) a; }",
    "t": " a { phase(pi / 4) a; }",
    "sx": " a { gphase(pi / 4); rx(pi / 2) a; }",
    "u2": "(f, l) a { U(pi / 2, f, l) a; }",
    "cu3": "(t, f, l) a, b { ctrl @ U(t, f, l) a, b; }",
    "cu": "(t, f, l, g) a, b { phase(g) a; cu3(t, f, l) a, b; }",
    "ccx": " a, b, c { ctrl(2) @ x a, b, c; }",
    "c3x": " a, b, c, d { ctrl(3) @ x a, b, c, d; }",
    "c4x": " a, b, c, d, e { ctrl(4) @ x a, b, c, d, e; }",
    "c3sqrtx": " a, b, c, d { ctrl(3) @ sx a, b, c, d; }",
    "rccx": " a, b, c { ctrl @ negctrl @ z a, b, c; ctrl(2) @ y a, b, c; }",
    "rc3x": " a, b, c, d { cp(pi / 2) a, b; ctrl(2) @ negctrl @ z a, b, c, d; ctrl(3) @ y a, b, c, d; }",
    "cswap": " a, b, c { ctrl @ swap a, b, c; }",
}


class _Definition(NamedTuple):
    node: Any
    scope: Scope
    known: dict[str, "_Definition"]  # the gates defined before it, so none can call itself


def from_qasm(text: str) -> Circuit:
    return lift_qasm(text).affine()


def lift_qasm(text: str) -> Lifted:
    """(circuit, parameters in natural order, function from their values to the circuit's parameters)."""
    if not isinstance(text, str):
        raise InputError(f"Expected OpenQASM as text, not {type(text).__name__}.")
    text = re.sub(r"//.*|/\*[\s\S]*?\*/", lambda found: "\n" * found[0].count("\n"), text.lstrip("\ufeff"))
    header = re.match(r"\s*OPENQASM\s+(\d+)", text)
    if header and header[1] not in ("2", "3"):
        raise InputError(f"Cannot read OpenQASM version {header[1]}. Use 2 or 3.")
    version_two = header is not None and header[1] == "2"
    reader = _Reader(version_two)
    try:
        program = parse_qasm(text.replace("^", "**") if version_two else text)  # version 3 reads ^ as XOR
        for statement in program.statements:
            try:
                reader.read(statement, reader.names)
            except InputError as error:
                raise InputError(f"OpenQASM line {statement.span.start_line}: {error}") from None
    except RecursionError:
        raise InputError("The OpenQASM program is nested too deeply.") from None
    formulas = reader.evaluate.formulas
    return formulas.finish(reader.qubits, reader.gates, natural_order(formulas.symbols))


@cache
def _standard(name: str) -> _Definition:
    return _Definition(parse_qasm(f"gate {name}{_LIBRARY[name]}").statements[0], {}, {})


class _Reader:
    def __init__(self, version_two: bool) -> None:
        self.evaluate = Evaluator(version_two)
        self.names: dict[str, Any] = {}
        self.defined: dict[str, _Definition] = {}
        self.gates: list[Gate] = []
        self.measured: set[int] = set()
        self.qubits = self.steps = 0

    def read(self, node: Any, scope: Any) -> None:
        match node:
            case ast.Include(filename="stdgates.inc" | "qelib1.inc") | ast.QuantumBarrier():
                pass
            case ast.QubitDeclaration():
                first = self.qubits
                self.qubits += self._size(node.size, scope) if node.size else 1
                self._declare(scope, node.qubit.name, tuple(range(first, self.qubits)))
            case ast.IODeclaration(io_identifier=ast.IOKeyword.input):
                self._declare(
                    scope, node.identifier.name, self._input(node.identifier.name, node.type, scope)
                )
            case ast.ClassicalDeclaration() | ast.ConstantDeclaration():
                self._variable(node, scope)
            case ast.QuantumGateDefinition():
                self.defined[node.name.name] = _Definition(node, scope, dict(self.defined))
            case ast.QuantumMeasurementStatement(measure=ast.QuantumMeasurement(qubit=qubit)):
                self.measured.update(self._operand(qubit, scope))
            case ast.ForInLoop():
                turns = self.evaluate.indices(node.set_declaration, scope)
                self._spend(len(turns))
                for turn in turns:
                    inner = ChainMap({node.identifier.name: turn}, scope)
                    for statement in node.block:
                        self.read(statement, inner)
            case _:
                gates = self._call(node, scope, self.defined)
                if any(self.measured.intersection(gate.qubits) for gate in gates):
                    raise InputError("A gate acts on a qubit after its measurement.")
                self.gates += gates

    def _declare(self, scope: Any, name: str, value: Any) -> None:
        if name in scope:
            raise InputError(f"{name!r} is declared twice.")
        scope[name] = value

    def _variable(self, node: Any, scope: Any) -> None:
        start = node.init_expression
        if isinstance(start, ast.QuantumMeasurement):
            self.measured.update(self._operand(start.qubit, scope))
        elif start is None or isinstance(node.type, ast.BitType):
            self._declare(scope, node.identifier.name, [])  # it has no value that an angle could use
        else:
            is_whole = isinstance(node.type, ast.IntType | ast.UintType)
            evaluate = self.evaluate.whole if is_whole else self.evaluate.angle
            self._declare(scope, node.identifier.name, evaluate(start, scope))

    def _input(self, name: str, kind: Any, scope: Scope) -> Angle | list[Angle]:
        column = self.evaluate.formulas.column
        match kind:
            case ast.FloatType() | ast.AngleType():
                return column(name)
            case ast.ArrayType(base_type=ast.FloatType() | ast.AngleType(), dimensions=[size]):
                return [column(f"{name}[{index}]") for index in range(self._size(size, scope))]
        raise InputError(f"Input {name!r} must be a float, an angle or a flat array of them.")

    def _size(self, node: Any, scope: Scope) -> int:
        size = self.evaluate.whole(node, scope)
        if not 1 <= size <= MAX_REGISTER:
            raise InputError(f"A size must be from 1 to {MAX_REGISTER:,}, not {size}.")
        return size

    def _operand(self, node: Any, scope: Scope) -> list[int]:
        indexed = isinstance(node, ast.IndexedIdentifier)
        name = node.name.name if indexed else node.name
        qubits: Any = scope.get(name)
        if not isinstance(qubits, tuple):
            raise InputError(f"{name!r} is not a declared qubit or register.")
        for index in node.indices if indexed else ():
            qubits = self.evaluate.select(name, qubits, index, scope)
        return list(qubits)

    def _call(self, node: Any, scope: Scope, known: dict[str, _Definition]) -> list[Gate]:
        """A gate statement, applied across any registers among its operands."""
        if isinstance(node, ast.QuantumBarrier):
            return []
        if not isinstance(node, ast.QuantumGate | ast.QuantumPhase):
            raise InputError(f"Cannot convert `{openqasm3.dumps(node).splitlines()[0]}`. Use unitary gates.")
        operands = [self._operand(operand, scope) for operand in node.qubits]
        sizes = {len(operand) for operand in operands} - {1}
        if len(sizes) > 1:
            raise InputError(f"A gate cannot pair registers of sizes {sorted(sizes)}.")
        return [
            gate
            for turn in range(max(sizes, default=1))
            for gate in self._modified(
                node, node.modifiers, [o[turn % len(o)] for o in operands], scope, known
            )
        ]

    def _modified(
        self, node: Any, modifiers: list[Any], qubits: list[int], scope: Scope, known: dict[str, _Definition]
    ) -> list[Gate]:
        self._spend(1)
        if len(set(qubits)) < len(qubits):
            raise InputError(f"A gate names a qubit twice: {qubits}.")
        if isinstance(node, ast.QuantumPhase) and not modifiers:
            return [Gate("global_phase", (), self.evaluate.angle(node.argument, scope))]
        if not modifiers:
            angles = [self.evaluate.angle(argument, scope) for argument in node.arguments]
            return self._expand(node.name.name, angles, qubits, known)
        (first, *rest), kind = modifiers, modifiers[0].modifier.name
        count = self.evaluate.whole(first.argument, scope) if first.argument else 1
        if kind in ("ctrl", "negctrl"):
            if not 1 <= count <= len(qubits):
                raise InputError(f"Cannot take {count} controls from {len(qubits)} qubits.")
            gates = self._modified(node, rest, qubits[count:], scope, known)
            return under_controls(gates, qubits[:count], [kind == "ctrl"] * count)
        gates = self._modified(node, rest, qubits, scope, known)
        if kind == "inv" or count < 0:
            gates = [gate.inverse() for gate in reversed(gates)]
        self._spend(len(gates) * max(abs(count) - 1, 0))
        return gates * abs(count)

    def _expand(
        self, name: str, angles: list[Angle], qubits: list[int], known: dict[str, _Definition]
    ) -> list[Gate]:
        if name not in known and name in _WIDTHS:
            _require_arity(name, (int(name in ANGLE_GATES), _WIDTHS[name]), angles, qubits)
            return [Gate(name, tuple(qubits), angles[0] if angles else None)]
        if name not in known and name not in _LIBRARY:
            raise unknown_name("gate", name, {*known, *_LIBRARY, *_WIDTHS})
        node, outer, earlier = known.get(name) or _standard(name)
        _require_arity(name, (len(node.arguments), len(node.qubits)), angles, qubits)
        names = [identifier.name for identifier in (*node.arguments, *node.qubits)]
        inner: Any = dict(zip(names, [*angles, *((qubit,) for qubit in qubits)], strict=True))
        scope = ChainMap(inner, outer)  # type: ignore[arg-type]
        return [gate for statement in node.body for gate in self._call(statement, scope, earlier)]

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise InputError(f"The program unrolls to more than {MAX_STEPS:,} steps.")


def _require_arity(name: str, wanted: tuple[int, int], angles: list[Angle], qubits: list[int]) -> None:
    if wanted != (len(angles), len(qubits)):
        raise InputError(
            f"Gate {name!r} takes {wanted[0]} angles and {wanted[1]} qubits, "
            f"not {len(angles)} and {len(qubits)}."
        )
