"""The arrays of integers that the native launcher and the thread pool share with Python."""

# A launch: this header; a size and a tile size per axis; the operands; a frame to copy.
KERNEL, RUN_TASK, POOL, NONE, OPERANDS, AXES, TASKS, TASK_AXIS, PIECE, LAUNCH_HEADER = range(10)
# An operand: the argument that holds its array (or -1, and its address is in the frame), the
# distance between the copies that tasks have of it, and then its stride along each axis.
ARGUMENT, TASK_STRIDE, OPERAND_HEADER = range(3)

# The pool: this header, then a seat per thread. The first seat is the calling thread's.
# Words that different threads write are a cache line apart.
THREADS, STARTED, SHARE, WORK, WORKER, BUSY, JOB, JOB_THREADS = range(8)
OPEN, ACTIVE, SERIAL, POOL_HEADER = 16, 32, 33, 48
NEXT_TASK, SLEEPING, LOCK, SEAT_POOL, SEAT = 0, 8, 9, 10, 16

# The addresses of the objects that `fingerprint` must know, and the longest key that it makes.
ARRAY_TYPE, FLOAT_TYPE, INT_TYPE, NONE_OBJECT = range(4)
MOST_KEY_WORDS = 512
