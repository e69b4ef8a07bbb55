"""A small suite of each task, measured as `qmlbench init --ci` has other projects measure theirs."""

from pathlib import Path

from qmlbench.ci import benchmarks

SUITES = Path(__file__).with_name("suites")


class Kernel(benchmarks.SuiteBenchmarks):
    suite = SUITES / "kernel.toml"

    def setup_cache(self) -> benchmarks.Results:
        return super().setup_cache()


class Gradient(benchmarks.SuiteBenchmarks):
    suite = SUITES / "gradient.toml"

    def setup_cache(self) -> benchmarks.Results:
        return super().setup_cache()


class Annealing(benchmarks.SuiteBenchmarks):
    suite = SUITES / "annealing.toml"

    def setup_cache(self) -> benchmarks.Results:
        return super().setup_cache()


class Clustering(benchmarks.SuiteBenchmarks):
    suite = SUITES / "clustering.toml"

    def setup_cache(self) -> benchmarks.Results:
        return super().setup_cache()
