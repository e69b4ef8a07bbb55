"""The format of a plan: what the planner writes and the kernels read.

A plan is integers (`code`) and floats (`numbers`). `code` starts with a header. A field whose name ends in AT
is a position in `code`, and lists start with their length. The steps are a list of records' positions.

A *walk* visits an affine subspace of state indices. It is (visits, first index, the index LOOK_AHEAD visits
later or 0 for no prefetching, jumps...). Visit n follows visit n - 1 by XOR with jumps[trailing zeros of n].

A *run* is a list of (position in `numbers`, angle): the factors of a one-qubit gate, in order of application.
A factor's numbers are (w, x, y, z, re, im). With N = x X + y Y + z Z, it is (re + i im) (w - i N) when the
angle is FIXED, and otherwise exp(i angle (w - N)) for w of 0 or 1.
"""

from qmlbench.backends.native.kernels.lanes import LANES

# The header. PLANES is 1 when every amplitude is real, else 2. WORKSPACE counts `Complexes`.
# The angles are a list of (count, columns...). Each has (offset, scales...) in `numbers` from FIRST_SCALE.
# START_AT is 0 to start from |0...0>, or else the walk that gives each index of a given state its position.
QUBITS, PLANES, ANGLES_AT, FIRST_SCALE, WORKSPACE, STEPS_AT, START_AT, HEADER = range(8)

# The first field of a record, and the fields after it.
TURN = 0  # (is real, walk AT, its place in the workspace, number of gates, then each gate's flip and run AT)
DIAGONAL = 1  # (is parametric, period, terms AT, merges AT)
DENSE = 2  # (walk AT, offsets AT, position of the matrix in `numbers`)

FIXED = -1
LOOK_AHEAD = 8
ALL_ZEROS = -1  # as the flips of a word, it stands for the projector on |0...0>
# Gates that share a pass. Three real ones need the 32 registers that come with eight lanes.
COMPLEX_GATES_PER_TURN, REAL_GATES_PER_TURN = 2, 3 if LANES == 8 else 2

# What a call reads out of each finished state.
STATES, PACKED, PROBABILITIES, EXPECTATIONS, ADJOINT = range(5)

DIAGONAL_BLOCK = 1024 // LANES  # amplitudes per table of phases, which makes it 16 kB
WIDE = 32  # dense matrices from this size on fill idle lanes with other parts of the same states
