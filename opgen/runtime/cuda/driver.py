"""Loads and launches cubins through cuda.core, on whichever stream and device the caller uses."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from opgen.runtime.cuda import toolchain
from opgen.runtime.cuda.frame import THREADS
from opgen.runtime.cuda.launch import Launch
from opgen.runtime.cuda.libraries import Library


@cache
def why_unavailable() -> str | None:
    if reason := toolchain.why_missing():
        return reason
    from cuda.bindings import driver

    try:
        (status,) = driver.cuInit(0)
    except (RuntimeError, OSError):
        return "no NVIDIA driver was found: install one for CUDA 13, or use cuda-emulated for tests"
    if status != driver.CUresult.CUDA_SUCCESS:
        return f"the NVIDIA driver found no usable GPU ({status.name}): see what nvidia-smi says"
    return None


def _checked(result: tuple[Any, ...]) -> Any:
    """The value of a driver call that returns a status and at most one value."""
    if int(result[0]):
        raise RuntimeError(f"the CUDA driver failed with {result[0].name}")
    return result[-1]


@cache
def _primary_context(device: int) -> Any:
    """The context that PyTorch, CuPy and every other user of the CUDA runtime share."""
    from cuda.bindings import driver

    return _checked(driver.cuDevicePrimaryCtxRetain(_checked(driver.cuDeviceGet(device))))


@cache
def _load(kernel: toolchain.Kernel, arch: str) -> Any:
    from cuda.core import ObjectCode

    return ObjectCode.from_cubin(kernel.cubin(arch)).get_kernel(kernel.symbol(arch))


@lru_cache(maxsize=256)
def _stream(device: int, handle: int) -> Any:
    """A borrowed stream. The default ones have the same handles on every device."""
    from cuda.core import Stream

    return Stream.from_handle(handle)


def executor(
    library: Library, device: int, launches: Sequence[Launch], temporaries: Sequence[int]
) -> Callable[..., None]:
    from cuda.bindings import driver
    from cuda.core import Device, LaunchConfig, launch

    context, arch = _primary_context(device), f"sm_{Device(device).arch}"
    handle, address = int(context), library.address
    makers = [library.scratch(size, device) for size in temporaries]
    steps: list[tuple[Launch, Any, Any]] = []

    def enqueue(*values: Any) -> None:
        if len(steps) < len(launches):
            config = (LaunchConfig(grid=planned.grid, block=THREADS) for planned in launches)
            steps[:] = zip(launches, config, [_load(p.kernel, arch) for p in launches], strict=True)
        stream = _stream(device, library.stream(device))
        values += tuple(make() for make in makers)
        for planned, config, kernel in steps:
            launch(stream, config, kernel, *planned.arguments(values, address))
        if library.must_synchronize:
            stream.sync()

    def execute(*values: Any) -> None:
        if int(driver.cuCtxGetCurrent()[1]) == handle:
            enqueue(*values)
            return
        # The arrays are on another device than the current one, or this thread has used none yet.
        _checked(driver.cuCtxPushCurrent(context))
        try:
            enqueue(*values)
        finally:
            _checked(driver.cuCtxPopCurrent())

    return execute if launches else lambda *values: None
