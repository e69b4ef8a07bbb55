"""The Metropolis kernel.

Energies are integers, so local fields never drift and every machine gives the same states. A sweep draws all
its thresholds at once and tests a block of variables in a few vector instructions, so only flips cost much.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from qmlbench.backends.jit import jit
from qmlbench.records.base import Array

BLOCK = 32  # variables tested at once; arrays are padded to a multiple of it


def _block_at(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    block = ir.VectorType(context.get_value_type(kind.dtype), BLOCK)
    return builder.bitcast(builder.gep(data, [start]), block.as_pointer())


@intrinsic
def _accepted(_typing: Any, fields: Any, masks: Any, thresholds: Any, start: Any) -> Any:
    """A bit for each variable of the block whose flip costs less than its threshold."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        field, mask, threshold = (
            builder.load(_block_at(context, builder, kind, array, arguments[3]), align=4)
            for kind, array in zip(signature.args[:3], arguments[:3], strict=True)
        )
        below = builder.icmp_signed("<", builder.sub(builder.xor(field, mask), mask), threshold)
        return builder.zext(builder.bitcast(below, ir.IntType(BLOCK)), ir.IntType(64))

    return types.int64(fields, masks, thresholds, types.intp), emit


@intrinsic
def _add_block(_typing: Any, fields: Any, start: Any, couplings: Any, source: Any, mask: Any) -> Any:
    """Add a block of couplings to the fields, or subtract it if `mask` is -1."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _block_at(context, builder, signature.args[0], *arguments[:2])
        row = builder.load(_block_at(context, builder, signature.args[2], *arguments[2:4]), align=4)
        first = ir.Constant(ir.VectorType(ir.IntType(32), BLOCK), None)
        masks = builder.insert_element(ir.Constant(row.type, None), arguments[4], ir.IntType(32)(0))
        masks = builder.shuffle_vector(masks, masks, first)
        change = builder.sub(builder.xor(row, masks), masks)
        builder.store(builder.add(builder.load(target, align=4), change), target, align=4)

    return types.void(fields, types.intp, couplings, types.intp, fields.dtype), emit


@jit()
def scramble(word: np.uint32) -> np.uint32:
    """A bijection of 32-bit words in which every input bit reaches every output bit."""
    word = np.uint32(np.uint32(word ^ (word >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    word = np.uint32(np.uint32(word ^ (word >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(word ^ (word >> np.uint32(16)))


@jit()
def exponential(word: np.uint32) -> np.float32:
    """-ln(u) to 2e-4 for the uniform u that `word` stands for, in operations that vectorise."""
    bits = np.float32(np.int32(word >> np.uint32(1) | np.uint32(1))).view(np.int32)
    above = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
    # ln(1 + above), by a polynomial that is exact at both ends of [0, 1].
    series = np.float32(0.219728) - above * np.float32(0.055665)
    logarithm = above * (np.float32(0.996796) + above * (above * series - np.float32(0.467712)))
    return np.float32(np.int32(158 - (bits >> 23))) * np.float32(0.69314718) - logarithm


@jit()
def anneal(
    biases: Array,
    couplings: Array,
    row_starts: Array,
    columns: Array,
    temperatures: Array,
    seeds: Array,
    states: Array,
    gaps: Array,
) -> None:
    """Anneal a read per seed into `states`, and put the cost of each flip from there into `gaps`.

    `couplings` has whole rows if `columns` is empty, else sparse ones. Sweeps at temperature zero only
    descend, and the first that changes nothing ends the read.
    """
    size, dense = len(biases), len(columns) == 0
    fields, masks, thresholds = np.empty_like(biases), np.empty_like(biases), np.empty_like(biases)
    ceiling = np.float32(1 << (8 * biases.itemsize - 2))
    for read in range(len(seeds)):
        for i in range(size):
            fields[i], masks[i] = biases[i], 0  # a mask is -1 where the variable is 1
        # Sweep -1 sets a random half of the variables, through the same flips as any other.
        for sweep in range(-1, len(temperatures)):
            key = scramble(np.uint32(scramble(np.uint32(seeds[read] + sweep)) + (seeds[read] >> 32)))
            temperature = temperatures[sweep] if sweep >= 0 else np.float32(1)
            ties = 1 if temperature > 0 else 0
            for i in range(size):
                draw = exponential(scramble(np.uint32(key + np.uint32(i) * np.uint32(0x9E3779B9))))
                if sweep < 0:
                    limit = ceiling if draw > np.float32(0.69314718) else -ceiling
                else:
                    limit = min(abs(draw) * temperature, ceiling)
                thresholds[i] = biases.dtype.type(limit) + ties
            for i in range(states.shape[1], size):
                thresholds[i] = 0
            changed = False
            for start in range(0, size, BLOCK):
                accepted = _accepted(fields, masks, thresholds, start)
                while accepted:
                    lane = trailing_zeros(accepted)
                    i = np.uint64(start + lane)
                    mask, masks[i], changed = masks[i], ~masks[i], True
                    if dense:
                        for block in range(0, size, BLOCK):
                            _add_block(fields, block, couplings, (start + lane) * size + block, mask)
                    else:
                        for entry in range(row_starts[start + lane], row_starts[start + lane + 1]):
                            at = np.uint64(entry)
                            fields[columns[at]] += (couplings[at] ^ mask) - mask
                    accepted = _accepted(fields, masks, thresholds, start) & (-2 << lane)
            if not (changed or ties):
                break
        for i in range(states.shape[1]):
            states[read, i] = -masks[i]
            if read < len(gaps):
                gaps[read, i] = (fields[i] ^ masks[i]) - masks[i]
