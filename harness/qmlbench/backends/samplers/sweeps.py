"""The Metropolis kernels.

Energies are integers, so local fields never drift. A block of variables is tested in a few vector
instructions that lead straight to its next flip, so a rejection costs almost nothing.
Numba has no vector type of its own, hence the few operations written in LLVM's portable vectors.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, models, register_model

from qmlbench.backends.jit import jit
from qmlbench.records.base import Array

BLOCK = 32  # variables tested at once; arrays are padded to a multiple of it
_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407  # a 64-bit congruential generator
NEVER = 2**31 - 1
_REVISIT = 8  # sweeps between visits to a variable that is not yet awake
_POOL_BITS = 14
# Quantiles of -ln(u), shuffled. A block reads its draws from a random place, for one random number.
# The largest is 10.4, so a flip that has less than one chance in 32,768 never happens.
EXPONENTIALS = np.resize(
    np.random.RandomState(0).permutation(-np.log((np.arange(2**_POOL_BITS) + 0.5) / 2**_POOL_BITS)),
    2**_POOL_BITS + BLOCK,
).astype(np.float32)


class _Block(types.Type):
    """BLOCK numbers, held in vector registers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Block({dtype})")


@register_model(_Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Block) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), BLOCK))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(
        builder.gep(data, [start]), context.get_value_type(_Block(kind.dtype)).as_pointer()
    )


def _repeated(builder: Any, value: Any) -> Any:
    block = builder.insert_element(ir.VectorType(value.type, BLOCK)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(block, block, ir.VectorType(ir.IntType(32), BLOCK)(None))


@intrinsic
def _load(_typing: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4)

    return _Block(array.dtype)(array, types.intp), emit


@intrinsic
def _store(_typing: Any, array: Any, start: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.intp, block), emit


@intrinsic
def _moved(_typing: Any, fields: Any, couplings: Any, sign: Any) -> Any:
    """fields + couplings if `sign` is 0, and fields - couplings if it is -1."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        signs = _repeated(builder, arguments[2])
        return builder.add(builder.sub(arguments[0], signs), builder.xor(arguments[1], signs))

    return fields(fields, couplings, fields.dtype), emit


@intrinsic
def _limits(_typing: Any, fields: Any, draws: Any, temperature: Any, signs: Any) -> Any:
    """For each variable, the field below which it should be 1: a flip may cost draw * temperature."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block, real = arguments[0].type, ir.FloatType()
        costs = builder.fmul(arguments[1], _repeated(builder, arguments[2]))
        ceiling = _repeated(builder, real(2.0 ** (block.element.width - 2)))
        costs = builder.fptosi(
            builder.select(builder.fcmp_ordered("<", costs, ceiling), costs, ceiling), block
        )
        # A flip that costs nothing is taken, except at temperature zero, where it would never end.
        warm = builder.zext(builder.fcmp_ordered(">", arguments[2], real(0)), block.element)
        costs = builder.add(costs, _repeated(builder, warm))
        # Where the variable is 1 already the limit is 1 - cost, which is ~(cost - 2).
        signs = arguments[3]
        return builder.xor(builder.add(costs, builder.add(signs, signs)), signs)

    return fields(fields, draws, types.float32, fields), emit


@intrinsic
def _below(_typing: Any, fields: Any, limits: Any) -> Any:
    """A bit for each field that is below its limit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        if fields.dtype.bitwidth == 16:
            return builder.zext(
                builder.bitcast(builder.icmp_signed("<", *arguments), ir.IntType(BLOCK)), word
            )
        # Eight sign bits at a time: gathering all at once takes slow moves between the halves of a register.
        differences, bits = builder.sub(*arguments), word(0)
        for start in range(0, BLOCK, 8):
            lanes = ir.VectorType(ir.IntType(32), 8)(list(range(start, start + 8)))
            part = builder.shuffle_vector(differences, differences, lanes)
            signs = builder.bitcast(builder.icmp_signed("<", part, part.type(None)), ir.IntType(8))
            bits = builder.or_(bits, builder.shl(builder.zext(signs, word), word(start)))
        return bits

    return types.int64(fields, limits), emit


@intrinsic
def _filled(_typing: Any, value: Any) -> Any:
    return _Block(value)(value), lambda context, builder, signature, arguments: _repeated(builder, *arguments)


@intrinsic
def _added_where(_typing: Any, fields: Any, coupling: Any, signs: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(arguments[0], builder.and_(_repeated(builder, arguments[1]), arguments[2]))

    return fields(fields, fields.dtype, signs), emit


@intrinsic
def _signs(_typing: Any, like: Any, bits: Any) -> Any:
    """-1 for each set bit, and 0 for the others."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(
            builder.bitcast(arguments[1], ir.VectorType(ir.IntType(1), BLOCK)), arguments[0].type
        )

    return like(like, types.uint32), emit


@intrinsic
def _signs_below(_typing: Any, fields: Any, limits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(builder.icmp_signed("<", *arguments), arguments[0].type)

    return fields(fields, limits), emit


@intrinsic
def _added_at_bits(_typing: Any, totals: Any, value: Any, bits: Any) -> Any:
    """Real totals, with `value` added to those whose bit is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), BLOCK))
        return builder.select(
            chosen, builder.fadd(arguments[0], _repeated(builder, arguments[1])), arguments[0]
        )

    return totals(totals, totals.dtype, types.uint32), emit


@jit()
def score(biases: Array, rows: Array, columns: Array, values: Array, states: Array, energies: Array) -> None:
    """Fill `energies` in double precision, with one read in each lane."""
    ones, lanes = np.empty(len(biases), np.uint32), np.empty(BLOCK)
    for first in range(0, len(states), BLOCK):
        reads = min(BLOCK, len(states) - first)
        ones[:] = 0  # for each variable, a bit for each read
        for read in range(reads):
            for i in range(len(biases)):
                ones[i] |= np.uint32(states[first + read, i]) << np.uint32(read)
        totals = _filled(0.0)
        for i in range(len(biases)):
            totals = _added_at_bits(totals, biases[i], ones[i])
        for entry in range(len(values)):
            both = ones[np.uint32(rows[entry])] & ones[np.uint32(columns[entry])]
            totals = _added_at_bits(totals, values[entry], np.uint32(both))
        _store(lanes, 0, totals)
        for read in range(reads):
            energies[first + read] = lanes[read]


@jit()
def anneal(
    biases: Array,
    couplings: Array,
    row_starts: Array,
    columns: Array,
    nearby: Array,
    exponentials: Array,
    temperatures: Array,
    wakes: Array,
    seeds: Array,
    fields: Array,
    words: Array,
    states: Array,
) -> None:
    """Anneal a read per seed into `states`, leaving its `fields`. `words` holds its bits, and starts at zero.

    `couplings` has whole rows if `row_starts` is empty, else sparse ones. `nearby` has each variable's
    couplings within its block, and then their negatives. BLOCK reads take each block in turn, while its rows
    are in the cache. A variable is seldom visited until its sweep in `wakes` has passed, and padding NEVER.
    Sweep 0 sets a random half of the variables. Later ones at temperature zero only descend, and the first
    that changes nothing is the last.
    """
    size, variables, dense = len(biases), states.shape[1], len(row_starts) == 0
    blocks = size // BLOCK
    for first in range(0, len(seeds), BLOCK):
        last = min(first + BLOCK, len(seeds))
        for read in range(first, last):
            for start in range(0, size, BLOCK):
                _store(fields, read * size + start, _load(biases, start))
        for sweep in range(len(temperatures)):
            temperature, changed = temperatures[sweep], 0
            for start in range(0, size, BLOCK):
                present = _below(_load(wakes, start), _filled(np.int32(sweep if sweep % _REVISIT else NEVER)))
                for read in range(first, last):
                    own, word = read * size, np.uint64(read * blocks + (start >> 5))
                    random = seeds[read] = seeds[read] * _MULTIPLIER + _INCREMENT
                    ones, block = words[word], _load(fields, own + start)
                    draws = _load(exponentials, random >> (64 - _POOL_BITS) & (2**_POOL_BITS - 1))
                    limits = _limits(block, draws, temperature, _signs(block, np.uint32(ones)))
                    always, waiting = (-1, present & random >> 32) if sweep == 0 else (0, present)
                    flips, flipped = (_below(block, limits) ^ ones | always) & waiting, 0
                    while flips:
                        lane = trailing_zeros(flips)
                        i, one = start + lane, ones >> lane & 1
                        block = _moved(block, _load(nearby, (2 * i + one) * BLOCK), 0)
                        flipped |= 1 << lane
                        flips = (_below(block, limits) ^ ones | always) & (waiting & -2 << lane)
                        if dense:
                            for at in range(0, size, BLOCK):
                                row = _load(couplings, i * size + at)
                                _store(fields, own + at, _moved(_load(fields, own + at), row, -one))
                        else:
                            for entry in range(row_starts[i], row_starts[i + 1]):
                                change = couplings[np.uint64(entry)] * (1 - 2 * one)
                                fields[np.uint64(own + columns[np.uint64(entry)])] += change
                    words[word] = ones ^ flipped
                    changed |= flipped
            if sweep and temperature == 0 and not changed:
                break
        for read in range(first, last):
            for i in range(variables):
                states[read, i] = words[np.uint64(read * blocks + (i >> 5))] >> (i & 31) & 1


@jit()
def anneal_abreast(
    biases: Array,
    couplings: Array,
    exponentials: Array,
    temperatures: Array,
    wakes: Array,
    seeds: Array,
    fields: Array,
    scratch: Array,
    states: Array,
) -> None:
    """The same walk for BLOCK reads at a time, one in each lane, on the seed of the first of them.

    Fields are summed afresh, which has no branches to mispredict, and is quicker while rows are short.
    `scratch` holds a block for each variable that is -1 where a read has a 1, then a block of its fields.
    """
    size, variables = len(biases), states.shape[1]
    for first in range(0, len(seeds), BLOCK):
        seed = seeds[first]
        for sweep in range(len(temperatures)):
            temperature, changed = temperatures[sweep], 0
            for i in range(variables):
                if wakes[i] < sweep or sweep % _REVISIT == 0:
                    seed = seed * _MULTIPLIER + _INCREMENT
                    block, before = _filled(biases[i]), _load(scratch, i * BLOCK)
                    if sweep == 0:
                        _store(scratch, i * BLOCK, _signs(block, np.uint32(seed >> 32)))
                        continue
                    for j in range(variables):
                        coupling = couplings[np.uint64(i * size + j)]
                        block = _added_where(block, coupling, _load(scratch, j * BLOCK))
                    draws = _load(exponentials, seed >> (64 - _POOL_BITS) & (2**_POOL_BITS - 1))
                    after = _signs_below(block, _limits(block, draws, temperature, before))
                    _store(scratch, i * BLOCK, after)
                    _store(scratch, (variables + i) * BLOCK, block)
                    if temperature == 0:
                        changed |= _below(before, after) | _below(after, before)
            if sweep and temperature == 0 and not changed:
                break
        for lane in range(min(BLOCK, len(seeds) - first)):
            for i in range(variables):
                states[first + lane, i] = -scratch[np.uint64(i * BLOCK + lane)]
                fields[np.uint64((first + lane) * size + i)] = scratch[
                    np.uint64((variables + i) * BLOCK + lane)
                ]
