"""Times qmlbench beside its peers and prints Markdown tables. Exits with 1 if a result is wrong."""

import sys
from argparse import ArgumentParser
from importlib.metadata import distributions
from pathlib import Path
from pkgutil import resolve_name

from bench.peers.tables import Result, disagrees, render
from bench.peers.timing import Workers, Workload
from bench.peers.workload import OURS

from qmlbench.backends.threads import thread_count

WORKLOADS = {
    "gram": "bench.peers.gates:gram_cases",
    "states": "bench.peers.gates:states_cases",
    "wide-states": "bench.peers.gates:wide_cases",
    "jacobian": "bench.peers.gates:jacobian_cases",
    "training": "bench.peers.training:cases",
    "torch": "bench.peers.torch_layer:cases",
    "qiskit-ml": "bench.peers.qiskit_ml:cases",
    "noisy-pairs": "bench.peers.noise:pair_cases",
    "noisy-gram": "bench.peers.noise:gram_cases",
    "noisy-expectations": "bench.peers.noise:expectation_cases",
    "shots": "bench.peers.noise:shots_cases",
    "twin-pairs": "bench.peers.twin:pair_cases",
    "twin-gram": "bench.peers.twin:gram_cases",
    "twin-step": "bench.peers.twin:step_cases",
    "shot-steps": "bench.peers.twin:shots_cases",
    "twin-study": "bench.peers.twin:study_cases",
    "line-pairs": "bench.peers.wide:pair_cases",
    "line-record": "bench.peers.wide:record_cases",
    "line-batched": "bench.peers.wide:batched_cases",
    "annealing": "bench.peers.annealing:cases",
    "study": "bench.peers.study:cases",
}
_PACKAGES = (
    "qmlbench",
    "numba",
    "qiskit",
    "pennylane",
    "jax",
    "torch",
    "qulacs",
    "scaluq",
    "quimb",
    "mindquantum",
    "qsim",
    "cuda-quantum",
    "dwave-sa",
    "openjij",
    "simulated",
)


def main() -> int:
    parser = ArgumentParser(prog="python -m bench.peers", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--match", default="", metavar="TEXT", help="only cases with this in their name")
    parser.add_argument("--peer", action="append", metavar="NAME", help="only this peer (repeatable)")
    parser.add_argument(
        "--patience", type=float, default=90, metavar="S", help="seconds that JAX may compile"
    )
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"unknown workload {min(unknown)!r}")
    chosen = {
        workload: [case for case in resolve_name(WORKLOADS[workload])() if options.match in case.name]
        for workload in options.workloads or WORKLOADS
    }
    known = {name for cases in chosen.values() for case in cases for name in case.entrants}
    if not known:
        parser.error(f"no case matches {options.match!r}")
    if unknown := set(options.peer or ()) - known:
        parser.error(f"unknown peer {min(unknown)!r}; choose from {', '.join(sorted(known))}")
    print(_environment(), end="\n\n")
    workers, faults = Workers(), 0
    try:
        for workload, cases in chosen.items():
            results: list[Result] = []
            timer = Workload(workers, WORKLOADS[workload], options.patience)
            for case in cases:
                print(case.name, file=sys.stderr)
                peers = [name for name in case.entrants if name != OURS and name in (options.peer or known)]
                timings = timer.time(case, [OURS, *peers, *case.floors])
                faults += sum(each.failed or disagrees(case, name, each) for name, each in timings.items())
                results.append((case, timings))
            if results:
                print(render(workload.capitalize(), results), flush=True)
    finally:
        workers.stop()
    return int(faults > 0)


def _environment() -> str:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t :")
    found = {
        f"{each.name} {each.version}" for each in distributions() if each.name.lower().startswith(_PACKAGES)
    }
    return f"{processor}, {thread_count()} threads. {', '.join(sorted(found, key=str.lower))}."


if __name__ == "__main__":
    sys.exit(main())
