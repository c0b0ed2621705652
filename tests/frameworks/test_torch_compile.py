"""Generated ops as `torch.library` operators: checked, compiled and exported."""

import io
import shutil
import subprocess
import sys

import numpy as np
import pytest

import opgen_ops as ops
from support import make_project

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
assert_close = torch.testing.assert_close

from opgen.runtime.frameworks.torch import operator_of, register  # noqa: E402


def draw(*shape, grad=True):
    return torch.randn(shape, dtype=torch.float64).requires_grad_(grad)


def compiled(function, backend="aot_eager", **options):
    return torch.compile(function, backend=backend, fullgraph=True, **options)


def with_gradients(function, *inputs):
    result = function(*inputs)
    return result, torch.autograd.grad(result.square().sum(), inputs)


@pytest.fixture(autouse=True)
def reset():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture
def model(own):
    def model(x, weight):
        hidden = own.norm(own.gate(x, weight, beta=2.0), weight, None)
        hidden = own.product_of([ops.add(hidden, 0.5), x])
        return ops.divide(own.log_total(hidden.T, [0]), x.shape[0])

    return model


OPERATORS = {
    "gate": lambda: (draw(3, 2).T, draw(3), 2.0),
    "gate_grad": lambda: (draw(2, 3), draw(3), draw(2, 3), 2.0, [False, True]),
    "norm": lambda: (draw(2, 3), None, draw(3), 1e-5),
    "log_total": lambda: (draw(2, 3), [1], True),
    "product_of": lambda: ([draw(3), draw(3)],),
    "descend_": lambda: (draw(3, grad=False), draw(3, grad=False), torch.ones(1).double(), 0.1),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_opcheck(own, name):
    results = torch.library.opcheck(operator_of(getattr(own, name)), OPERATORS[name]())
    assert set(results.values()) == {"SUCCESS"}


def test_one_graph_serves_every_size(model):
    function = compiled(model, dynamic=True)
    for rows, columns, stance in [(4, 3, "default"), (7, 5, "fail_on_recompile")]:
        inputs = draw(rows, columns), draw(columns)
        with torch.compiler.set_stance(stance):
            assert_close(with_gradients(function, *inputs), with_gradients(model, *inputs))


def test_one_graph_serves_every_number_in_place_of_a_tensor():
    function, x = compiled(lambda x, y: ops.multiply(x, y), dynamic=True), draw(3)
    for factor, stance in [(0.1, "default"), (0.7, "fail_on_recompile")]:
        with torch.compiler.set_stance(stance):
            assert torch.equal(function(x, factor), x * factor)


@pytest.mark.skipif(not shutil.which("c++"), reason="Inductor needs a C++ compiler")
def test_inductor(model):
    inputs = draw(3, 4).T, draw(3)
    assert_close(
        with_gradients(compiled(model, "inductor"), *inputs), with_gradients(model, *inputs)
    )


def test_an_op_compiles_by_itself_and_follows_its_attribute(own):
    gate, x = compiled(own.gate), draw(3)
    for beta in (1.0, 2.0, 3.0):
        assert_close(gate(x, x, beta), x * torch.sigmoid(beta * x))


def test_writes_and_needs_compile(own):
    def step(param, grad, steps, out):
        own.descend_(param, grad, steps, 0.5)
        ops.add(param, 1, out=out)
        return own.gate_grad(param, grad, grad, 1.0, needs=["y_grad"])

    inputs = [draw(size, grad=False) for size in (3, 3, 1, 3)]
    copies = [tensor.clone() for tensor in inputs]
    assert_close(compiled(step)(*inputs), step(*copies))
    assert_close(inputs, copies)


def test_a_differentiable_write_compiles(own):
    def write(x, y):
        return own.gate_(x * 2, y)

    inputs = draw(2, 3), draw(3)
    assert_close(with_gradients(compiled(write), *inputs), with_gradients(write, *inputs))


def test_numpy_arrays_stay_numpy_arrays():
    result = compiled(lambda x: ops.add(x, 1.0))(np.ones(3))
    assert type(result) is np.ndarray
    assert result.tolist() == [2, 2, 2]


@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_the_operators_and_a_dynamic_batch(own, model, strict):
    class Module(torch.nn.Module):
        def forward(self, x, weight):
            return model(x, weight)

    shapes = {0: torch.export.Dim("batch")}, None
    program = torch.export.export(
        Module(), (draw(4, 3), draw(3)), dynamic_shapes=shapes, strict=strict
    )
    assert operator_of(own.gate) in {node.target for node in program.graph.nodes}
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    inputs = draw(9, 3), draw(3)
    assert_close(torch.export.load(file).module()(*inputs), model(*inputs))


def test_meta_tensors_get_infer_meta(own):
    result = own.first_peak(torch.empty(2, 3, device="meta"), [1])
    assert (result.shape, result.dtype, result.is_meta) == ((2,), torch.int64, True)


def test_two_packages_do_not_collide(tmp_path):
    other = make_project(
        tmp_path,
        """
        - op : add
          args : (Tensor x, Tensor y)
          output : Tensor(out)
          infer_meta : {func : ElementwiseInferMeta}
          kernel : {func : add}
        """,
        kernels="add = opgen.elementwise(lambda x, y: x + 10 * y)",
    )
    results = compiled(lambda x: (ops.add(x, x), other.add(x, x)))(torch.ones(1))
    assert [result.item() for result in results] == [2, 11]


def test_every_signature_of_the_catalogue_registers():
    register(ops)
    assert torch.ops.opgen_opgen_ops.copysign(torch.ones(1), -torch.ones(1)).item() == -1


def test_the_first_call_ever_may_be_compiled():
    program = (
        "import opgen_ops as ops, torch;"
        "add = torch.compile(lambda x: ops.add(x, x), backend='aot_eager', fullgraph=True);"
        "print(add(torch.ones(1)).item())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "2.0\n"


def test_a_dtype_attribute_may_be_pytorchs():
    def total(x):
        return ops.sum(x, 0, torch.float64)

    x = torch.ones(2, 3)
    for function in (total, total, compiled(total)):
        assert_close(function(x), x.sum(0, dtype=torch.float64))


def test_a_symbolic_integer_never_wraps():
    x = torch.tensor([10, 200], dtype=torch.uint8)
    function = compiled(lambda x, n: ops.less_than(x, n), dynamic=True)
    assert [function(x, n).tolist() for n in (100, 201)] == [[True, False], [True, True]]
    with pytest.raises(Exception, match="y is -1, and uint8 holds 0 to 255"):
        function(x, -1)
