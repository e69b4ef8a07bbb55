"""Takes LANES examples through the circuit and back. It is cut into parts that share no qubit."""

from qmlbench.backends.native.kernels import layout, simulate
from qmlbench.backends.native.kernels.angles import add_slopes_to_columns, evaluate_angles
from qmlbench.backends.native.kernels.lanes import (
    LANES,
    Pointer,
    aligned,
    as_complexes,
    as_reals,
    inlined,
    routine,
    skip,
)
from qmlbench.backends.native.kernels.readout import apply_words, clear, expectation

# A part's record. The first four are positions in `code` and `numbers`; at VARYING_AT is the list of the
# angles that change within a batch. FIRST_READING is a slot, STATES_BEFORE counts the floats that earlier
# parts have in a row of given states, and MEMORY counts `Reals`.
CODE_AT, WORDS_AT, VARYING_AT, NUMBERS_AT, FIRST_READING, STATES_BEFORE, MEMORY, PART_FIELDS = range(8)


@inlined
def _memory_of(plan: Pointer, memory: Pointer) -> tuple[Pointer, Pointer, Pointer, Pointer, Pointer]:
    """A part's workspace, its angles on the circle, their slopes, its ket and its bra."""
    angles, vectors = plan[plan[layout.ANGLES_AT]], plan[layout.PLANES] << plan[layout.QUBITS]
    circle = skip(as_complexes(memory), plan[layout.WORKSPACE])
    slopes = as_reals(skip(circle, angles))
    ket = aligned(skip(slopes, angles))
    bra = skip(ket, vectors + simulate.STAGGER)
    return as_complexes(memory), circle, slopes, as_complexes(ket), as_complexes(bra)


@routine
def run_part(
    part: Pointer,
    code: Pointer,
    all_numbers: Pointer,
    states: Pointer,
    rows: Pointer,
    memory: Pointer,
    values: Pointer,
    is_first: bool,
) -> None:
    """Set the part's readings. Angles of weights alone are evaluated for a batch's first examples only."""
    plan, numbers = skip(code, part[CODE_AT]), skip(all_numbers, part[NUMBERS_AT])
    words, size = skip(code, part[WORDS_AT]), 1 << plan[layout.QUBITS]
    angles = skip(plan, plan[layout.ANGLES_AT]) if is_first else skip(code, part[VARYING_AT])
    workspace, circle, slopes, ket, _ = _memory_of(plan, skip(memory, part[MEMORY]))
    evaluate_angles(angles, skip(numbers, plan[layout.FIRST_SCALE]), values, circle)
    clear(slopes, angles[0])
    simulate.start_state(plan, states, rows, ket)
    simulate.forward(plan, numbers, circle, workspace, ket, LANES, True)
    for word in range(words[0]):
        values[part[FIRST_READING] + word] = expectation(
            ket, size, plan[layout.PLANES], skip(words, 4 * word + 1)
        )


@routine
def undo_part(
    part: Pointer, code: Pointer, all_numbers: Pointer, memory: Pointer, adjoints: Pointer, is_last: bool
) -> None:
    """Pass its readings' adjoints back. The slopes of angles of weights alone pile up until the last."""
    plan, numbers = skip(code, part[CODE_AT]), skip(all_numbers, part[NUMBERS_AT])
    words, by_reading = skip(code, part[WORDS_AT]), skip(adjoints, part[FIRST_READING])
    angles = skip(plan, plan[layout.ANGLES_AT]) if is_last else skip(code, part[VARYING_AT])
    workspace, circle, slopes, ket, bra = _memory_of(plan, skip(memory, part[MEMORY]))
    apply_words(ket, 1 << plan[layout.QUBITS], plan[layout.PLANES], words, by_reading, bra)
    clear(by_reading, words[0])
    simulate.backward(plan, numbers, circle, workspace, ket, bra, LANES, slopes)
    add_slopes_to_columns(angles, skip(numbers, plan[layout.FIRST_SCALE]), slopes, adjoints)
