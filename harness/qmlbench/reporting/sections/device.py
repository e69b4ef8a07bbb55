"""How a suite's circuits were evaluated, for its methods paragraph."""

from qmlbench.reporting.blocks import SuiteView
from qmlbench.reporting.wording import counted, listed, number, title


def device_sentence(view: SuiteView, quantity: str) -> str:
    """`quantity` is what the circuits measure, in the plural. Empty if none ran on our backends."""
    spec, swept = view.spec, view.spec.get("sweep", {})
    ran = view.trials[(view.trials["status"] == "ok") & (view.trials["stage"] != "check")]
    backends = [name for name in spec["backends"] if name in set(ran["backend"])]
    if not backends:
        return ""
    if "shots" in swept:
        values = "estimated from the sweep's shots"
    else:
        values = f"estimated from {counted(spec['shots'], 'shot')} each" if spec["shots"] else "exact"
    noise = [
        f"the sweep's {title(kind)}" if kind in swept else f"{title(kind)} {number(rate, 6)}"
        for kind, rate in spec["noise"].items()
        if rate or kind in swept
    ]
    under = f"under {listed(noise)}" if noise else "without noise"
    return f"Circuits ran on the backend {listed(backends)}, {under}, and their {quantity} were {values}."
