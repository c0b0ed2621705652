"""The runtime in an unusual process: interrupted, with no home, under a quota, flushing to zero."""

import os
import platform
import signal
import sys

import pytest

from opgen.runtime.cpu.engine import cores
from opgen.undisturbed import signals_held
from support import write_project

on_x86_linux = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="sets x86-64's MXCSR"
)
FLUSH = """
import ctypes, numpy as np, opgen_ops as ops
def flush(is_on):
    c, mode = ctypes.CDLL(None), (ctypes.c_uint32 * 8)()
    c.fegetenv(mode)
    mode[7] = mode[7] | 0x8040 if is_on else mode[7] & ~0x8040
    c.fesetenv(mode)
"""


@on_x86_linux
def test_workers_take_the_callers_floating_point_mode(python):
    script = """
        x = np.full(1 << 22, 1e-40, "float32")
        for is_on in (True, False, True):
            flush(is_on)
            results = (ops.subtract(x, 0.0).view("int32") for _ in range(20))
            print({int(np.count_nonzero(bits)) for bits in results})
    """
    assert python(script, FLUSH, OPGEN_NUM_THREADS=3).split() == ["{0}", "{4194304}", "{0}"]


@on_x86_linux
def test_a_kernel_that_is_compiled_while_flushing_keeps_its_constants(python, tmp_path):
    entry = """
        - op : tiny
          args : (Tensor x)
          output : Tensor
          infer_meta : {func : UnchangedInferMeta}
          kernel : {func : tiny}
    """
    write_project(tmp_path, entry, kernels="@opgen.elementwise\ndef tiny(x): return x + 2.0**-140")
    python("from opgen.cli import main; main(['generate', '--out', 'own'])", cwd=tmp_path)
    script = """
        import own
        for is_on in (True, False):
            flush(is_on)
            print(own.tiny(np.zeros(1, "float32")).view("int32")[0])
    """
    assert python(script, FLUSH, cwd=tmp_path, OPGEN_CACHE_DIR=tmp_path / "cache").split() == [
        "0",
        "512",
    ]


def test_ctrl_c_within_the_first_calls_imports(python, tmp_path):
    script = """
        import signal, sys
        pending = ["llvmlite.binding.targets", "numba.core.types.scalars", "numba.cpython.numbers"]
        class Interrupter:
            def find_spec(self, name, *_):
                if name in pending:
                    pending.remove(name)
                    signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.meta_path.insert(0, Interrupter())
        while True:
            try:
                print(ops.add(np.ones(1), 2.0)[0], pending)
                break
            except KeyboardInterrupt:
                print("interrupted")
    """
    *interruptions, result = python(script, OPGEN_CACHE_DIR=tmp_path).splitlines()
    assert (set(interruptions), result) == ({"interrupted"}, "3.0 []")


def test_a_held_signal_reaches_its_handler_afterwards():
    seen = []

    def handler(number, frame):
        seen.append(number)

    before = signal.signal(signal.SIGUSR1, handler)
    try:
        with signals_held():
            signal.raise_signal(signal.SIGUSR1)
            seen.append("body")
        assert (seen, signal.getsignal(signal.SIGUSR1)) == (["body", signal.SIGUSR1], handler)
    finally:
        signal.signal(signal.SIGUSR1, before)


@pytest.mark.parametrize(
    ("variables", "made"),
    [
        ({}, []),
        ({"OPGEN_CACHE_DIR": "~/kept"}, []),
        ({"HOME": "home", "OPGEN_CACHE_DIR": "~/kept"}, ["home", "home/kept"]),
        ({"HOME": "home", "XDG_CACHE_HOME": "x"}, ["home", "home/.cache", "home/.cache/opgen"]),
    ],
)
def test_the_cache_makes_no_stray_folder(python, tmp_path, variables, made):
    script = f"""
        import os, pwd
        from opgen.runtime.lower import cache
        for name in ("HOME", "OPGEN_CACHE_DIR", "XDG_CACHE_HOME"):
            os.environ.pop(name, None)
        os.environ.update({variables})
        pwd.getpwuid = {{}}.__getitem__
        print(cache.fetch(cache.key_of("any"), lambda: b"built").decode())
    """
    assert python(script, cwd=tmp_path) == "built"
    assert sorted(str(p.relative_to(tmp_path)) for p in tmp_path.rglob("*") if p.is_dir()) == made


V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("memberships", "files", "count"),
    [
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/", {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/pod/box", {"pod/cpu.max": "200000 100000", "pod/box/cpu.max": "max 100000"}, 2),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1f", V1 | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4),
        ("2:cpu,cpuacct:/", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, 64),
        (None, {}, 64),
    ],
)
def test_threads_follow_a_cpu_quota(monkeypatch, tmp_path, memberships, files, count):
    for name, text in (files | ({"self": memberships} if memberships else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "_MEMBERSHIPS", tmp_path / "self")
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.usable_cores() == count
