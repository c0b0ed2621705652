import opgen
from opgen import math as m


@opgen.elementwise(dtypes=opgen.FLOATS, choices={"mode": ("soft", "hard")})
def gate(x, y, beta, mode):
    y = x if y is None else y
    return x * (m.sigmoid(beta * y) if mode == "soft" else y > 0)


@opgen.reduction(
    dtypes={"x": opgen.FLOATS, "label": opgen.INTS},
    axes=lambda x: x.ndim - 1,
    per_row="label",
    per_column="weight",
)
def margin(x, label, weight):
    return m.mean(x * weight) - m.take(x, label)


@opgen.infer_meta
def RowsMeta(x):
    return x.with_shape(x.shape[:-1])


@opgen.infer_meta
def FirstMeta(xs):
    return xs[0]


@opgen.elementwise
def average(x, y):
    return (x + y) / 2


@opgen.composite
def blend(ops, xs):
    return average(xs[0], ops.gate(xs[1], mode="hard"))
