"""The definitions of OpenQASM's standard gates, each as the text that follows `gate NAME`."""

# The rest of stdgates.inc and qelib1.inc, in terms of our own gates.
LIBRARY = {
    **dict.fromkeys(["U", "u", "u3"], "(t, f, l) a { p(l) a; ry(t) a; p(f) a; }"),
    **dict.fromkeys(["p", "u1"], "(t) a { phase(t) a; }"),
    **dict.fromkeys(["cp", "cu1", "cphase"], "(t) a, b { ctrl @ phase(t) a, b; }"),
    **dict.fromkeys(["cx", "CX"], " a, b { ctrl @ x a, b; }"),
    **{f"c{name}": f" a, b {{ ctrl @ {name} a, b; }}" for name in ("y", "z", "h", "sx")},
    **{f"c{name}": f"(t) a, b {{ ctrl @ {name}(t) a, b; }}" for name in ("rx", "ry", "rz")},
    **{f"{name}dg": f" a {{ inv @ {name} a; }}" for name in ("s", "t", "sx")},
    "id": " a { }",
    **dict.fromkeys(["u0", "delay"], "(t) a { }"),
    "s": " a { phase(pi / 2) a; }",
    "t": " a { phase(pi / 4) a; }",
    "sx": " a { gphase(pi / 4); rx(pi / 2) a; }",
    "u2": "(f, l) a { u(pi / 2, f, l) a; }",
    "cu3": "(t, f, l) a, b { ctrl @ u(t, f, l) a, b; }",
    "cu": "(t, f, l, g) a, b { phase(g) a; cu3(t, f, l) a, b; }",
    "ccx": " a, b, c { ctrl(2) @ x a, b, c; }",
    "c3x": " a, b, c, d { ctrl(3) @ x a, b, c, d; }",
    "c4x": " a, b, c, d, e { ctrl(4) @ x a, b, c, d, e; }",
    "c3sqrtx": " a, b, c, d { ctrl(3) @ sx a, b, c, d; }",
    "rccx": " a, b, c { ctrl @ negctrl @ z a, b, c; ctrl(2) @ y a, b, c; }",
    "rc3x": " a, b, c, d { cp(pi / 2) a, b; ctrl(2) @ negctrl @ z a, b, c, d; ctrl(3) @ y a, b, c, d; }",
    "cswap": " a, b, c { ctrl @ swap a, b, c; }",
}
# Single gates of an SDK that no include file has, so that an exported program must define them.
DEFINED_BY_EXPORTERS = {
    *("r", "rv", "rzx", "ecr", "dcx", "iswap", "xx_plus_yy", "xx_minus_yy", "cs", "csdg", "ccz", "rcccx"),
    *("c3sx", "mcx", "mcx_gray", "mcx_vchain", "mcx_recursive", "mcphase", "mcu1", "unitary"),
}
# Qiskit and version 3's specification give these gates different global phases. Only a control can show
# that, and Qiskit never writes one on them, so under a control the specification's phase holds.
UNDER_CONTROL = {
    "U": "(t, f, l) a { gphase(t / 2); u(t, f, l) a; }",
    "u3": "(t, f, l) a { gphase(-(f + l) / 2); u(t, f, l) a; }",
    "u2": "(f, l) a { gphase(-(f + l) / 2); u(pi / 2, f, l) a; }",
}
