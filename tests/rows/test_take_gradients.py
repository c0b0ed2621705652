"""A derived gradient of m.take is right at a row's length, or the call is refused."""

import numpy as np
import pytest

from support import make_project

FORMULAS = {
    "rotate": "m.take(x, (m.index() + m.size() // 2) % m.size())",
    "swap": "m.where(m.index() ^ 1 < m.size(), m.take(x, m.index() ^ 1), 3 * x)",
    "mirror": "m.take(x * m.index(), -1 - m.index())",
    "labelled": "m.take(x * m.index(), label) + 0 * x",
}
OP = """
    - op : NAME
      args : (Tensor x, Tensor label)
      output : Tensor(out)
      infer_meta : {func : UnchangedInferMeta, param : [x]}
      kernel : {func : NAME}
      backward : NAME_grad
"""
GRADIENT = """
    - backward_op : NAME_grad
      forward : NAME (Tensor x, Tensor label) -> Tensor(out)
      args : (Tensor x, Tensor label, Tensor out_grad)
      output : Tensor(x_grad)
      infer_meta : {func : UnchangedInferMeta, param : [x]}
      kernel : {func : NAME_grad}
"""
KERNEL = """
    @opgen.rowwise(dtypes={"x": "float64", "label": "int8"}, per_row="label")
    def NAME(x, label):
        return FORMULA
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    files = (
        "".join(text.replace("NAME", name).replace("FORMULA", f) for name, f in FORMULAS.items())
        for text in (OP, GRADIENT, KERNEL)
    )
    return make_project(tmp_path_factory.mktemp("take"), *files)


def matrix(name, length):
    """Each op is linear. This is its matrix, for a label of -2."""
    eye, index = np.eye(length), np.arange(length)
    if name == "rotate":
        return np.roll(eye, length // 2, axis=1)
    if name == "swap":
        return np.array([eye[k ^ 1] if k ^ 1 < length else 3 * eye[k] for k in index])
    return (eye * index)[::-1] if name == "mirror" else (eye * index)[[-2] * length]


@pytest.mark.parametrize(
    ("name", "length"), [("rotate", 6), ("swap", 7), ("mirror", 7), ("labelled", 200)]
)
def test_the_gradient_is_the_transpose(backend, own, name, length):
    x, g = np.random.default_rng(0).integers(-9, 9, (2, 1, length)).astype("float64")
    out, pullback = own.vjp(getattr(own, name), *map(backend.from_numpy, (x, np.int8([-2]))))
    np.testing.assert_array_equal(backend.to_numpy(out), x @ matrix(name, length).T)
    gradient = pullback(backend.from_numpy(g))[0]
    np.testing.assert_array_equal(backend.to_numpy(gradient), g @ matrix(name, length))


def test_a_length_that_breaks_the_pairs_is_refused(backend, own):
    _, pullback = own.vjp(own.rotate, *map(backend.from_numpy, (np.ones((1, 7)), np.int8([0]))))
    with pytest.raises(ValueError, match=r"rotate_grad: .* in pairs, .* a row of length 7"):
        pullback(1.0)
