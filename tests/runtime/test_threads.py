import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import opgen_ops as ops

SIZE = 1 << 20
counts_threads = pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux")  # noqa: PTH112


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1024,), (700, 1), ()])
def test_sums_have_the_same_bits_at_any_thread_count(threads, dtype, shape):
    rng = np.random.default_rng(0)
    x, g, y = (rng.normal(size=size).astype(dtype) for size in ((700, 1024), (700, 1024), shape))
    results = []
    for count in (1, 2, 7):
        threads(count)
        results.append([grad.tobytes() for grad in ops.multiply_grad(x, y, g)])
    assert results[0] == results[1] == results[2]


def test_callers_share_the_pool(threads):
    threads(4)

    def call(number):
        x = np.full(SIZE, number, np.float32)
        return all((ops.add(x, x) == 2 * number).all() for _ in range(30))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(call, range(12)))


def test_many_threads_from_a_cold_start(python, tmp_path):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        from threading import Barrier
        barrier, x = Barrier(12), np.arange(1 << 19, dtype="float32")
        def call(k):
            barrier.wait()
            name = ("add", "multiply")[k % 2]
            return np.array_equal(getattr(ops, name)(x, x), getattr(np, name)(x, x))
        with ThreadPoolExecutor(12) as pool:
            print(all(pool.map(call, range(12))))
    """
    assert python(script, OPGEN_CACHE_DIR=tmp_path, OPGEN_NUM_THREADS=3) == "True"


@counts_threads
def test_workers_start_at_the_first_large_call_and_again_after_a_fork(python):
    script = """
        import os
        def count(): return len(os.listdir("/proc/self/task"))
        x = np.ones(1 << 20, "float32")
        ops.add(x[:16], x[:16])
        before = count()
        ops.add(x, x)
        print(count() - before, flush=True)
        if os.fork() == 0:
            before = count()
            total = ops.add(x, x).sum() + ops.subtract(x, x).sum()
            print(count() - before, int(total), flush=True)
            os._exit(0)
        print(os.wait()[1], int(ops.add(x, x).sum()))
    """
    assert python(script, OPGEN_NUM_THREADS=3).split() == ["2", "2", "2097152", "0", "2097152"]


@counts_threads
def test_a_worker_that_steps_aside_may_still_use_every_core(python):
    script = """
        import os, time
        x, cores = np.ones(1 << 20, "float32"), os.sched_getaffinity(0)
        ops.add(x, x)
        # The caller visits each core, and so the one that the worker is on.
        for core in sorted(cores)[:4] * 3:
            os.sched_setaffinity(0, [core])
            assert ops.add(x, x).sum() == 2 * x.size
        os.sched_setaffinity(0, cores)
        time.sleep(0.2)
        print(all(os.sched_getaffinity(int(t)) == cores for t in os.listdir("/proc/self/task")))
    """
    assert python(script, OPGEN_NUM_THREADS=2) == "True"


def test_more_threads_than_cores(python):
    script = """
        import os
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        x = np.ones(1 << 20, "float32")
        print({int(ops.sum(ops.add(x, x))) for _ in range(50)})
    """
    assert python(script, OPGEN_NUM_THREADS=5) == "{2097152}"


def test_long_rows_on_a_small_stack(python):
    script = """
        import threading
        rows = [np.zeros((2, 1 << power), "float32") for power in range(13, 19)]
        def check():
            print(all((ops.softmax(x, 1) == 1 / x.shape[1]).all() for x in rows))
        check()
        threading.stack_size(256 << 10)
        threading.Thread(target=check).start()
    """
    assert python(script, OPGEN_NUM_THREADS=1).split() == ["True", "True"]


def test_forking_while_another_thread_computes(python):
    script = """
        import os, threading
        x, running = np.ones(1 << 21, "float32"), True
        def compute():
            while running:
                ops.add(x, x)
        thread = threading.Thread(target=compute)
        thread.start()
        statuses = []
        for _ in range(10):
            if os.fork() == 0:
                os._exit(int(ops.add(x, x).sum() != 2 * x.size))
            statuses.append(os.wait()[1])
        running = False
        print(set(statuses))
    """
    assert python(script, OPGEN_NUM_THREADS=2) == "{0}"


def test_a_spawned_process_gets_an_op_by_name():
    x = np.arange(SIZE, dtype=np.float32)
    expected = ops.add(x, x)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        np.testing.assert_array_equal(pool.submit(ops.add, x, x).result(), expected)


def test_ctrl_c_during_large_calls_leaves_the_pool_working(python):
    script = """
        import signal
        x = np.full(1 << 22, 2, "float32")
        ops.elementwise_pow(x, x)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(5):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.003)
                while True:
                    ops.elementwise_pow(x, x)
            except KeyboardInterrupt:
                print((ops.elementwise_pow(x, x) == 4).all())
    """
    assert python(script, OPGEN_NUM_THREADS=2).split() == ["True"] * 5


def test_the_default_is_the_environment_or_the_cores(python):
    assert python("print(ops.get_num_threads())", OPGEN_NUM_THREADS=" 5 ") == "5"
    one_core = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    if hasattr(os, "sched_setaffinity"):
        assert python(one_core + "print(ops.get_num_threads())", OPGEN_NUM_THREADS="") == "1"
    with pytest.raises(AssertionError, match="OPGEN_NUM_THREADS must be a whole number"):
        python("ops.get_num_threads()", OPGEN_NUM_THREADS="many")


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)])
def test_a_bad_count_is_refused(count, error):
    with pytest.raises(error, match="set_num_threads: count must be"):
        ops.set_num_threads(count)
