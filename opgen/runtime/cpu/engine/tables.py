"""The arrays of integers that the engine shares with Python."""

# Where objects keep their fields, in words. The C APIs of Python and NumPy 2 fix these.
TYPE, LENGTH, ITEMS, FLOAT_VALUE = 1, 2, 3, 2
DATA, RANK, SHAPE, STRIDES, DTYPE, FLAGS = 2, 3, 4, 5, 7, 8

# A call: this header, then a slot for each argument and each output.
STEP, SCRATCH_BYTES, IS_LONG, ARGUMENTS, OUTPUTS, NONE, FLOAT, CALL_HEADER = range(8)
# A slot: its kind, the Python function that makes its array, and the size of a number.
KIND, FUNCTION, NUMBER_BYTES, SLOT = range(4)
UNUSED, GIVEN, MADE, NUMBER, FLOAT32, FLOAT64 = range(6)

# A job is the address of each slot's data. Before the first slot come zero, for an operand with no
# memory; the call's scratch memory; and the launch that is running.
ZERO, SCRATCH, LAUNCH = -1, -2, -3

# Every step starts with the function that runs it.
RUN = 0
# A fill of scratch memory with a pair of words.
FILL_OFFSET, FILL_PAIRS, FILL_WORDS = range(1, 4)
# A loop: this header; its steps; and what a turn adds to the address of each of the first slots.
TURNS, STEPS, MOVES, LOOP_HEADER = range(1, 5)
# A launch: this header; a size and a tile size per axis; the operands; a frame to copy.
KERNEL, RUN_TASKS, POOL, OPERANDS, AXES = range(1, 6)
TASKS, MOST_AT_ONCE, TASK_AXIS, PIECE, LAUNCH_HEADER = range(6, 11)
# An operand: its slot, the distance between the copies that tasks have of it, and then its stride
# along each axis.
OPERAND_SLOT, TASK_STRIDE, OPERAND_HEADER = range(3)

# The pool: this header, then a seat per thread. The first seat is the calling thread's.
# Words that different threads write are a cache line apart.
THREADS, STARTED, SHARE, WORK, WORKER = range(5)
BUSY, SERIAL = 8, 9
OPEN, JOB, JOB_THREADS, CALLER_CORE = range(16, 20)
ACTIVE, POOL_HEADER = 32, 48
NEXT_TASK, SLEEPING, LOCK, SEAT_POOL, SEAT = 0, 8, 9, 10, 16

# The addresses of the objects that `fingerprint` must know, and the longest key that it makes.
ARRAY_TYPE, FLOAT_TYPE, INT_TYPE, NONE_OBJECT = range(4)
MOST_KEY_WORDS = 512
