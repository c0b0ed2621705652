from pathlib import Path

import pytest

from opgen.schema import load

GATE = """\
- op : gate
  args : (Tensor x, Tensor y, float beta = 1.0f)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
    param : [x, y]
  kernel :
    func : gate
    data_type : x
  inplace : (x -> out)
  backward : gate_grad

- backward_op : gate_grad
  forward : gate (Tensor a, Tensor b, float beta) -> Tensor(c)
  args : (Tensor a, Tensor b, Tensor c_grad, float beta)
  output : Tensor(a_grad), Tensor(b_grad)
  infer_meta :
    func : GeneralBinaryGradInferMeta
    param : [a, b]
  kernel :
    func : gate_grad
  no_need_buffer : b
"""


@pytest.fixture
def gate():
    """An op and its gradient, with nothing to report."""
    return GATE


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Loads text or bytes as `ops.yaml`."""
    monkeypatch.chdir(tmp_path)

    def read(content):
        path = Path("ops.yaml")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load([path])

    return read


@pytest.fixture
def read_args(read):
    """Loads an op `f` that has only these arguments, on line 2."""
    return lambda args: read(f"- op : f\n  args : ({args})\n  output : Tensor\n  invoke : g()\n")
