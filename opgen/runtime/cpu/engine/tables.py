"""The layouts of the integer arrays that the engine shares with Python."""

# A call's table has this header, and then a slot for each argument and each output.
STEP, SCRATCH_BYTES, IS_LONG, ARGUMENTS, OUTPUTS, NONE, FLOAT, INT = range(8)
# For a framework's tensors, READ is the DLPack function that fills a DLTensor, and LOCATE may be a
# quicker one that returns only the address. Both are 0 for NumPy's arrays.
READ, LOCATE, CALL_HEADER = range(8, 11)
# A slot holds its kind, the Python function that makes its array, the size of a number, and the
# least and the greatest integer that fits.
KIND, FUNCTION, NUMBER_BYTES, LEAST, MOST, SLOT = range(6)
UNUSED, GIVEN, MADE, NUMBER, INTEGER, FLOAT32, FLOAT64 = range(7)

# A `request` is an array with the address of each slot's data. Its negative indices hold zero (for
# an operand with no memory), the call's scratch memory, the position in C order at which the
# current slab starts, and the launch that is running.
ZERO, SCRATCH, START, LAUNCH = -1, -2, -3, -4

# Every step starts with the function that runs it, which returns 0 unless it has set an exception.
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
# Slabs have a launch's header, these words, the inner launches, and then for each temporary its
# slot, offset and bytes per slab. A thread that gets no memory sets the first scratch word.
SLAB_SLOTS, SLAB_BYTES, SLAB_LAUNCHES, SLAB_TEMPORARIES, SLABS_HEADER = range(10, 15)
# A guard has the number of its codes, which start the scratch memory, and a Python function.
CODES, REFUSE = range(1, 3)
# An operand has its slot, the distance between the tasks' copies of it, and a stride per axis.
OPERAND_SLOT, TASK_STRIDE, OPERAND_HEADER = range(3)
# A queue of CUDA kernels has this header, and then the kernels. FAIL raises for a driver's status.
GET_CONTEXT, PUSH_CONTEXT, POP_CONTEXT, LAUNCH_KERNEL, CURRENT_STREAM, FAIL = range(1, 7)
DEVICE, CONTEXT, MOST_WORDS, KERNELS, QUEUE_HEADER = range(7, 12)
# A kernel has this header, its parameters, and the patches that each call makes to them.
HANDLE, WORDS, PATCHES, GEOMETRY, KERNEL_HEADER = 0, 1, 2, 3, 6
PATCHED, PATCH_SLOT, FORM, PART_BYTES, PATCH = range(5)
AS_ADDRESS, AS_NUMBER, AS_COMPLEX, AS_WEAK = range(4)

# The pool has this header, and then a seat per thread. The first seat is the calling thread's.
# Words that different threads write are a cache line apart.
THREADS, STARTED, SHARE, WORK, WORKER = range(5)
BUSY, SERIAL = 8, 9
OPEN, REQUEST, REQUEST_THREADS, CALLER_CORE = range(16, 20)
# The caller's floating-point mode is stored here, as a fenv_t of up to 8 words.
FLOAT_MODE = 24
ACTIVE, POOL_HEADER = 32, 48
NEXT_TASK, SLEEPING, LOCK, SEAT_POOL, SEAT = 0, 8, 9, 10, 16

# `fingerprint` is given the addresses of these objects, of three engine functions, and of the first
# framework's table.
ARRAY_TYPE, FLOAT_TYPE, INT_TYPE, NONE_OBJECT, LIST_TYPE, TUPLE_TYPE, META_TYPE = range(7)
BOOL_TYPE, STR_TYPE, SHAPE_NAME, DTYPE_NAME, DESCRIBE, ARE_APART, SPELL, LIBRARIES = range(7, 15)
# A framework's table has this header, and then a Python function and the result that it must give
# for each gate. `frameworks/exchange.py` describes the words from FLAGS_POINTER on.
NEXT_LIBRARY, INSPECT, READ_TENSOR, GATES, TENSOR, PARAMETER, FALSE = range(7)
FLAGS_POINTER, FLAGS_OFFSET, REFUSED_FLAGS, KEYED_FLAGS = range(7, 11)
IS_RECORDING, GRADIENT_NAME, NO_GRADIENT, IS_UNUSUAL, STORAGE_OFFSET = range(11, 16)
HAS_MODE, LIBRARY_HEADER = 16, 17
# These are the words of DLPack's DLTensor, and its codes for two devices.
DL_DATA, DL_DEVICE, DL_RANK_AND_DTYPE, DL_SHAPE, DL_STRIDES, DL_OFFSET, DL_TENSOR = range(7)
DL_CPU, DL_CUDA = 1, 2
# The functions that build a key share a DLTensor and these words. RECORDS is -1 until it and
# MODE are known.
KINDS, KEY_AT, KEY_END, SPAN_AT, RECORDS, MODE, WORK_WORDS = range(DL_TENSOR, DL_TENSOR + 7)

# In a key, each value has its type and a tag. An array or a Meta has its rank for a tag, and then
# a dtype, a detail, and a size and a stride in bytes for each axis. A list has its length for a
# tag, and then its items. In a call with outputs, an array or a list that repeats value number k
# has the tag REPEATED - k.
VALUE_TYPE, TAG, DTYPE, DETAIL, AXES_START = range(5)
PLAIN, REPEATED = -1, -2
# A tensor's detail has its DLDevice, whether autograd records it, whether it has one of the
# KEYED_FLAGS, whether the framework's mode is on, and on a GPU its address modulo PHASES, which is
# the size of a pack there.
IS_RECORDED, IS_FLAGGED, IS_IN_MODE, PHASE_SHIFT, PHASES = 1 << 16, 1 << 17, 1 << 18, 19, 16

# A recipe has this header, and then instructions, each of which is a code and two numbers.
INSTRUCTIONS, NO_TABLES, RECIPE_HEADER = range(3)
CONSTANT, KEY_WORD, SAME_WORD, MAKE, STORE, STORE_ADDRESS = range(6)
# The numbers of these instructions are the positions of earlier ones. The last four are tests.
ADD, SUBTRACT, MULTIPLY, DIVIDE, BOTH_BITS, SHIFT, BIT_LENGTH = range(6, 13)
EQUAL, UNEQUAL, LESS, NOT_LESS = range(13, 17)
