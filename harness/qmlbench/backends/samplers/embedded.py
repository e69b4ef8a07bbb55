"""Minor embedding onto an annealer's graph, for the QPU and for its classical emulation."""

from abc import abstractmethod
from functools import cache
from time import perf_counter
from typing import Any

import dimod
import minorminer
import numpy as np
from dwave.embedding import EmbeddedStructure, unembed_sampleset
from dwave.graphs import pegasus_graph, zephyr_graph
from minorminer.busclique import find_clique_embedding

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.samplers.native import AnnealingSampler
from qmlbench.backends.samplers.options import known_options, require_count
from qmlbench.errors import InputError, UnavailableError, unknown_name


class EmbeddingSampler(dimod.Sampler):
    """Embeds, samples and settles broken chains by majority vote. A repeated graph is embedded once.

    `info["measured"]` holds the embedding's size and time, the chain strength and the share of broken chains.
    """

    properties: dict[str, Any] = {}
    _embedded: tuple[Any, EmbeddedStructure] | None = None

    @abstractmethod
    def _graph(self, variables: int, options: dict[str, Any]) -> Any:
        """The graph of qubits. It takes out of `options` those that choose the graph."""

    @abstractmethod
    def _sample_qubits(self, bqm: dimod.BinaryQuadraticModel, **options: Any) -> dimod.SampleSet: ...

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        *,
        chain_strength: float | None = None,
        embedding_timeout: float = 20.0,
        **options: Any,
    ) -> dimod.SampleSet:
        options = known_options(self, options)
        require_count("num_reads", options.get("num_reads", 1), 1)
        if chain_strength is not None and not chain_strength > 0:
            raise InputError(f"chain_strength must be positive, not {chain_strength!r}.")
        if not bqm.num_variables:
            return dimod.SampleSet.from_samples_bqm([], bqm)
        graph = self._graph(bqm.num_variables, options)
        started = perf_counter()
        key = graph, list(bqm.variables), set(bqm.quadratic)
        if self._embedded is None or self._embedded[0] != key:
            self._embedded = key, _embed(bqm, graph, embedding_timeout)
        embedding = self._embedded[1]
        physical = embedding.embed_bqm(bqm, chain_strength=chain_strength, smear_vartype=dimod.SPIN)
        embedding_s = perf_counter() - started
        response = self._sample_qubits(physical, **options)
        samples = unembed_sampleset(response, embedding, bqm, chain_break_fraction=True)
        chains, record = [len(chain) for chain in embedding.values()], samples.record
        samples.info["measured"] = response.info.get("measured", {}) | {
            "physical_qubits": sum(chains),
            "longest_chain": max(chains),
            "mean_chain": sum(chains) / len(chains),
            "chain_strength": float(embedding.chain_strength or 0.0),
            "chain_break_fraction": float(
                np.average(record.chain_break_fraction, weights=record.num_occurrences)
            ),
            "embedding_s": embedding_s,
        }
        return samples


def _embed(bqm: dimod.BinaryQuadraticModel, graph: Any, timeout: float) -> EmbeddedStructure:
    """A clique embedding for a dense problem, where the heuristic does worse; else the heuristic first."""
    size, couplings = bqm.num_variables, bqm.num_interactions
    chains = {}
    if couplings < size * (size - 1) / 8 and size <= len(graph) and couplings <= graph.number_of_edges():
        edges = [*bqm.quadratic, *((variable, variable) for variable in bqm.variables)]
        chains = minorminer.find_embedding(edges, graph.edges, timeout=timeout, random_seed=0, tries=2)
    if not chains and size <= len(graph):
        chains = find_clique_embedding(list(bqm.variables), graph, seed=0, use_cache=False)
    if not chains:
        raise UnavailableError(
            f"Cannot embed {size:,} variables with {couplings:,} couplings in a {graph.graph['family']} "
            f"graph of {len(graph):,} qubits. Use fewer bits or features, a lower degree, or dwave-hybrid."
        )
    return EmbeddedStructure(graph.edges, chains)


# name: (graph, size of the largest chip, variables that each step in size adds to the largest clique)
_TOPOLOGIES = {"pegasus": (pegasus_graph, 16, 12), "zephyr": (zephyr_graph, 12, 16)}


@cache
def _ideal_graph(topology: str, size: int) -> Any:
    return _TOPOLOGIES[topology][0](size)


class EmulatedSampler(EmbeddingSampler):
    """A real embedding in a flawless Pegasus or Zephyr graph, sampled by classical simulated annealing.

    It shows what embedding costs in qubits and broken chains, and says nothing of a QPU's speed or quality.
    """

    parameters: dict[str, list[str]] = AnnealingSampler.parameters | {
        "chain_strength": [],
        "embedding_timeout": [],
        "topology": [],
    }

    def _graph(self, variables: int, options: dict[str, Any]) -> Any:
        topology = options.pop("topology", "pegasus")
        if topology not in _TOPOLOGIES:
            raise unknown_name("topology", topology, _TOPOLOGIES)
        _, largest, growth = _TOPOLOGIES[topology]
        with unrecorded(compiling=True):  # a chip's graph exists before any problem does
            return _ideal_graph(topology, min(largest, -(-variables // growth) + 1))

    def _sample_qubits(self, bqm: dimod.BinaryQuadraticModel, **options: Any) -> dimod.SampleSet:
        return AnnealingSampler().sample(bqm, **options)
