"""One op of each kind that a framework must carry."""

from functools import reduce

import numpy as np

import opgen
from opgen import math as m


@opgen.infer_meta
def Reduced(x, axis, keepdim):
    axes = {k % x.ndim for k in axis} or set(range(x.ndim))
    sizes = [1 if k in axes else n for k, n in enumerate(x.shape) if keepdim or k not in axes]
    return x.with_shape(sizes)


@opgen.infer_meta
def Positions(x, axis, keepdim):
    return Reduced.function(x, axis, keepdim).with_dtype("int64")


@opgen.infer_meta
def Rows(x):
    return x.with_shape(x.shape[:-1])


@opgen.infer_meta
def WithRows(x):
    return x, x.with_shape(x.shape[:-1])


@opgen.infer_meta
def First(tensors):
    return tensors[0]


@opgen.infer_meta
def Each(tensors):
    return list(tensors)


@opgen.infer_meta
def Both(first, second):
    return first, second


@opgen.infer_meta
def Three(first, second, third):
    return first, second, third


@opgen.elementwise
def gate(x, y, beta):
    return x * m.sigmoid(beta * y)


@opgen.reduction(axes="axis")
def log_total(x, axis, keepdim):
    top = m.stop_gradient(m.max(x))
    return top + m.log(m.sum(m.exp(x - top)))


@opgen.reduction(axes="axis")
def average(x, axis, keepdim):
    return m.mean(x)


@opgen.reduction(axes="axis")
def first_peak(x, axis, keepdim):
    return m.min(m.where(x == m.max(x), m.index(), m.size()))


@opgen.rowwise(per_column=["weight", "bias"], per_row=["mean"])
def norm(x, weight, bias, epsilon):
    mean = m.mean(x)
    out = (x - mean) * m.rsqrt(m.mean(m.square(x - mean)) + epsilon)
    out = out if weight is None else out * weight
    return out if bias is None else out + bias, mean


@opgen.reduction(axes=-1, dtypes={"x": opgen.FLOATS, "label": opgen.INTS}, per_row="label")
def surprise(x, label):
    return m.log(m.sum(m.exp(x))) - m.take(x, label)


@opgen.elementwise
def times(x, y):
    return x * y


@opgen.elementwise
def flip_sign(x):
    return -x


@opgen.composite
def product_of(ops, factors):
    return reduce(ops.times, factors)


@opgen.composite
def product_of_grad(ops, factors, out_grad):
    others = ([*factors[:k], *factors[k + 1 :]] for k in range(len(factors)))
    return [reduce(ops.times, rest, out_grad) for rest in others]


@opgen.composite
def running_total(ops, x):
    return np.cumsum(x, axis=0)


@opgen.composite
def running_total_grad(ops, out_grad):
    return np.cumsum(np.flip(out_grad, 0), axis=0)[::-1]


@opgen.elementwise(scalars=["steps"])
def descend(param, grad, steps, rate):
    return param - rate / (1 + steps) * grad, steps + 1
