"""CuPy as a subclass of NumPy's array that has CuPy's attributes."""

import sys
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from standins import fake_driver, fake_streams

current = fake_streams.Current()


class Array(np.ndarray):
    def __array_finalize__(self, source):
        self.device_id = getattr(source, "device_id", fake_driver.current_device())

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data, device_id=self.device_id)

    def get(self):
        return np.array(self)

    def __dlpack_device__(self):
        return 2, self.device_id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        assert stream != 0, "DLPack has no stream 0"
        return np.asarray(self).__dlpack__(max_version=max_version)


class Stream(fake_streams.Stream):
    def __init__(self, null=False, non_blocking=False, ptds=False):
        super().__init__(current)
        self.ptr = self.handle = 2 if ptds else self.handle


@contextmanager
def device_scope(device=None):
    before = fake_driver.current_device()
    fake_driver.set_device(before if device is None else device)
    yield
    fake_driver.set_device(before)


def as_strided(x, shape=None, strides=None):
    return np.lib.stride_tricks.as_strided(x, shape, strides, subok=True)


def install():
    cupy = sys.modules["cupy"] = ModuleType("cupy")
    cupy.__spec__, cupy.__version__, cupy.ndarray = ModuleSpec("cupy", None), "stand-in", Array
    cupy.empty = lambda shape, dtype=float, order="C": np.empty(shape, dtype, order).view(Array)
    cupy.array = lambda obj, dtype=None: np.array(obj, dtype).view(Array)
    cupy.lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=as_strided))
    cupy.from_dlpack = lambda tensor: tensor.numpy().view(Array)
    for name in ("add", "multiply", "divide", "maximum", "copysign", "remainder", "power", "abs"):
        setattr(cupy, name, getattr(np, name))
    cupy.cuda = SimpleNamespace(
        Device=device_scope,
        Stream=Stream,
        get_current_stream=lambda device_id=-1: SimpleNamespace(ptr=current.handle),
        runtime=SimpleNamespace(getDevice=fake_driver.current_device, getDeviceCount=lambda: 2),
    )
