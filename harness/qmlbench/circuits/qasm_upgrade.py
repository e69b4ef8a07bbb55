"""Restate the OpenQASM of a run in format 1, so that it means today what it meant when it ran."""

import re
from itertools import groupby

from qmlbench.circuits.from_qasm import lift_qasm
from qmlbench.circuits.lifting import natural_order
from qmlbench.circuits.qasm_syntax import is_version_two, without_comments

_WITH_QISKIT_PHASES = """
gate U(t, f, l) a { u(t, f, l) a; }
gate u3(t, f, l) a { u(t, f, l) a; }
gate u2(f, l) a { u(pi / 2, f, l) a; }
"""


def inputs_in_name_order(text: str) -> str:
    """The same program, with its inputs declared in the natural order of their names.

    Format 1 took the features in that order. It also gave U, u2 and u3 Qiskit's phase under a control,
    so a program with controls gets definitions of them that say so.

    >>> lift_qasm(inputs_in_name_order("input float b; input float a; qubit q; rx(a + b) q;")).symbols
    ('a', 'b')
    """
    program = without_comments(text)
    if is_version_two(program):
        return text
    opening = _WITH_QISKIT_PHASES if re.search(r"ctrl\b", program) else ""
    for name, entries in groupby(natural_order(lift_qasm(text).symbols), lambda name: name.split("[")[0]):
        symbols = list(entries)
        kind = "float" if symbols == [name] else f"array[float, {len(symbols)}]"
        opening += f"input {kind} {name};\n"
    return "OPENQASM 3;\n" + opening + re.sub(r"\b(OPENQASM|input)\b[^;]*;", "", program)
