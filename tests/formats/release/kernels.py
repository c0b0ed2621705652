import opgen
from opgen import math as m


@opgen.elementwise(dtypes=opgen.FLOATS)
def gate(x, y, beta):
    return x * m.sigmoid(beta * y)


@opgen.elementwise(dtypes=opgen.FLOATS, scalars="scale")
def cube(x, scale):
    return scale * x * x * x


@opgen.elementwise
def cube_grad(x, scale, out_grad):
    return 3 * scale * x * x * out_grad


@opgen.reduction(dtypes={"x": opgen.FLOATS, "label": opgen.INTS}, axes=-1, per_row="label")
def surprise(x, label):
    top = m.stop_gradient(m.max(x))
    return m.log(m.sum(m.exp(x - top))) + top - m.take(x, label)


@opgen.reduction(dtypes=opgen.FLOATS, axes="axis")
def centroid(x, axis):
    return m.sum(x * m.index()) / m.size()


@opgen.rowwise(dtypes=opgen.FLOATS, per_column="weight")
def normalize(x, weight):
    scaled = x * m.rsqrt(m.mean(x * x))
    return scaled if weight is None else scaled * weight


@opgen.rowwise(dtypes=opgen.FLOATS)
def swap_pairs(x):
    return m.take(x, m.index() ^ 1)


@opgen.elementwise
def times(x, y):
    return x * y


@opgen.composite
def gated_product(ops, x, y):
    return times(ops.gate(x, y), y)


@opgen.composite
def gated_product_grad(ops, x, y, out_grad):
    x_grad, y_grad = ops.gate_grad(x, y, times(out_grad, y), 1.0)
    return x_grad, ops.add_n([y_grad, times(out_grad, ops.gate(x, y))])
