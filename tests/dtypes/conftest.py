import numpy as np
import pytest

from support import make_project

OPS = """
    - op : scaled
      args : (Tensor x, Tensor y)
      output : Tensor(out)
      infer_meta : {func : ElementwiseInferMeta}
      kernel : {func : scaled}
      backward : scaled_grad
    - op : below
      args : (Tensor x, Tensor y)
      output : Tensor(out)
      infer_meta : {func : CompareInferMeta}
      kernel : {func : below}
    - op : mixed
      args : (Tensor x, int64_t n, int form)
      output : Tensor(out)
      infer_meta : {func : UnchangedInferMeta, param : [x]}
      kernel : {func : mixed}
    - op : totals
      args : (Tensor x, int axis = -1)
      output : Tensor(sum), Tensor(prod), Tensor(max)
      infer_meta : {func : FormulaInferMeta}
      kernel : {func : totals}
    - op : quantised
      args : (Tensor x, DataType dtype = DataType::FLOAT8_E4M3FN)
      output : Tensor(out)
      infer_meta : {func : CastInferMeta}
      kernel : {func : quantised, data_type : x}
"""
BACKWARD = """
    - backward_op : scaled_grad
      forward : scaled (Tensor x, Tensor y) -> Tensor(out)
      args : (Tensor x, Tensor y, Tensor out_grad)
      output : Tensor(x_grad), Tensor(y_grad)
      infer_meta : {func : GeneralBinaryGradInferMeta, param : [x, y]}
      kernel : {func : scaled_grad}
"""
KERNELS = """
    @opgen.elementwise(dtypes=opgen.FLOAT8 | opgen.UINTS | "float32")
    def scaled(x, y):
        return x * y + x

    @opgen.elementwise(dtypes=opgen.EVERY - opgen.COMPLEX)
    def below(x, y):
        return x < y

    @opgen.elementwise(dtypes=opgen.UINTS)
    def mixed(x, n, form):
        forms = [x < n, x >= n, x == n, m.minimum(x, n), m.maximum(x, n), x * n + 1]
        chosen = 0
        for number, result in enumerate(forms):
            chosen = m.where(form == number, result, chosen)
        return chosen

    @opgen.reduction(dtypes=opgen.INTS | opgen.UINTS | opgen.FLOAT8, axes="axis")
    def totals(x, axis):
        return m.sum(x), m.prod(x), m.max(x)

    @opgen.elementwise
    def quantised(x, dtype):
        # This table was complete before the float8 dtypes existed, but for the one that it adds.
        limit = ({None: 1, "float8_e4m3fn": 448} | dict.fromkeys(opgen.ALL, 100))[dtype]
        return m.clip(x, -limit, limit)
"""


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dtypes")


@pytest.fixture(scope="session")
def own(folder):
    return make_project(folder, OPS, BACKWARD, KERNELS, name="dtype_ops")


@pytest.fixture
def run(backend):
    """Calls a function with its NumPy arrays on the back end, and returns NumPy arrays."""

    def run(function, *args):
        moved = (backend.from_numpy(a) if isinstance(a, np.ndarray) else a for a in args)
        results = function(*moved)
        if isinstance(results, tuple):
            return tuple(map(backend.to_numpy, results))
        return backend.to_numpy(results)

    return run


@pytest.fixture(autouse=True)
def quiet_references():
    with np.errstate(all="ignore"):
        yield
