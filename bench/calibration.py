"""How often the verdict is `better` when labels are pure noise, and when an advantage is planted.

Run from the root: python -m bench.calibration [STUDIES]
"""

import sys
import tempfile
from pathlib import Path

import qmlbench as qb

# Every quantum and classical kernel with both learners, as in the default suite.
SUITE = """
task = "kernel"
first_seed = {seed}
stored_repeats = 0
unscaled = {unscaled}
datasets = [{{ name = "study", source = "{source}", draw = {seed} }}]
"""


def better_somewhere(source: str, study: int) -> bool:
    """One study, on a dataset and splits of its own."""
    unscaled = ["study"] if source == "positive-control" else []
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "study.toml")
        suite.write_text(SUITE.format(seed=100 * study, source=source, unscaled=unscaled))
        run = qb.run(suite, out=Path(folder, "run"), workers=0, report=False)
    if run.failures:
        raise RuntimeError(run.failures[0])
    return bool((run.verdicts["verdict"] == "better").any())


def main(studies: int = 200) -> None:
    false_wins = sum(better_somewhere("noise", study) for study in range(studies))
    print(f"Noise labels: `better` in {false_wins} of {studies} studies")
    true_wins = sum(better_somewhere("positive-control", study) for study in range(studies // 10))
    print(f"Positive control: `better` in {true_wins} of {studies // 10} studies")
    sys.exit(false_wins > 0.05 * studies or not true_wins)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
