"""PyTorch's CPU build, with every tensor claiming to be on the first GPU."""

from contextlib import contextmanager

import torch

from standins import fake_driver, fake_streams

current = fake_streams.Current()
# What is allocated during a capture stays, as it does in a graph's own pool.
graph_memory = []


class Graph:
    def replay(self):
        for launch in self.launches:
            launch()


@contextmanager
def capture(cuda_graph):
    with fake_streams.Stream(current) as stream:
        fake_driver.captured[stream.handle] = []
        yield
        cuda_graph.launches = fake_driver.captured.pop(stream.handle)


def on_host(factory):
    def make(*args, device=None, **kwargs):
        if device is not None and torch.device(device).type == "cuda":
            fake_driver.set_device(fake_driver.current_device())
            device = None
        tensor = factory(*args, device=device, **kwargs)
        if current.handle in fake_driver.captured:
            graph_memory.append(tensor)
        return tensor

    return make


def install():
    for name in ("empty", "empty_permuted", "zeros", "ones", "rand", "randn", "randint"):
        setattr(torch, name, on_host(getattr(torch, name)))
    torch.Tensor.is_cuda, torch.Tensor.is_cpu = property(lambda _: True), property(lambda _: False)
    torch.Tensor.device = property(lambda _: torch.device("cuda", 0))
    torch.Tensor.get_device = lambda _: 0
    torch._C._cuda_getCurrentRawStream = lambda device, /: current.handle
    replacements = {
        "is_available": lambda: True,
        "get_device_name": lambda: "the PTX emulator",
        "synchronize": fake_driver.busy.clear,
        "empty_cache": lambda: None,
        "Stream": lambda: fake_streams.Stream(current),
        "stream": lambda stream: stream,
        "_sleep": lambda cycles: fake_driver.busy.add(current.handle),
        "Event": fake_streams.Event,
        "CUDAGraph": Graph,
        "graph": capture,
    }
    for name, replacement in replacements.items():
        assert hasattr(torch.cuda, name)
        setattr(torch.cuda, name, replacement)
