"""The layouts of the integer arrays that the engine shares with Python."""

# A call's table has this header, and then a slot for each argument and each output.
STEP, SCRATCH_BYTES, IS_LONG, ARGUMENTS, OUTPUTS, NONE, FLOAT, INT, CALL_HEADER = range(9)
# A slot holds its kind, the Python function that makes its array, the size of a number, and the
# least and the greatest integer that fits.
KIND, FUNCTION, NUMBER_BYTES, LEAST, MOST, SLOT = range(6)
UNUSED, GIVEN, MADE, NUMBER, INTEGER, FLOAT32, FLOAT64 = range(7)

# A `request` is an array with the address of each slot's data. Its negative indices hold zero (for
# an operand with no memory), the call's scratch memory, the position in C order at which the
# current slab starts, and the launch that is running.
ZERO, SCRATCH, START, LAUNCH = -1, -2, -3, -4

# Every step starts with the function that runs it.
RUN = 0
# A fill repeats a pair of words in scratch memory.
FILL_OFFSET, FILL_PAIRS, FILL_WORDS = range(1, 4)
# A copy has this header, and then a target's and a source's offset for each run of bytes.
RUN_BYTES, RUNS, COPY_HEADER = range(1, 4)
# An inner call has this header, and then an outer slot and an offset for each of its own slots.
INNER_STEP, INNER_SLOTS, INNER_HEADER = range(1, 4)
# A loop has this header, its steps, and what each turn adds to the request's words from START.
TURNS, STEPS, MOVES, LOOP_HEADER = range(1, 5)
# A launch has this header, a size and a tile size per axis, the operands, and a frame to copy.
KERNEL, RUN_TASKS, POOL, OPERANDS, AXES = range(1, 6)
TASKS, MOST_AT_ONCE, TASK_AXIS, PIECE, LAUNCH_HEADER = range(6, 11)
# An operand has its slot, the distance between the tasks' copies of it, and a stride per axis.
OPERAND_SLOT, TASK_STRIDE, OPERAND_HEADER = range(3)

# The pool has this header, and then a seat per thread. The first seat is the calling thread's.
# Words that different threads write are a cache line apart.
THREADS, STARTED, SHARE, WORK, WORKER = range(5)
BUSY, SERIAL = 8, 9
OPEN, REQUEST, REQUEST_THREADS, CALLER_CORE = range(16, 20)
# The caller's floating-point mode is stored here, as a fenv_t of up to 8 words.
FLOAT_MODE = 24
ACTIVE, POOL_HEADER = 32, 48
NEXT_TASK, SLEEPING, LOCK, SEAT_POOL, SEAT = 0, 8, 9, 10, 16

# `fingerprint` is given the addresses of these objects, and its key has at most this many words.
ARRAY_TYPE, FLOAT_TYPE, INT_TYPE, NONE_OBJECT = range(4)
MOST_KEY_WORDS = 512
