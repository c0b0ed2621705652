"""Four ops whose y is optional: two take one tensor, and two take a list of them."""

from functools import reduce

import opgen

DTYPES = ("float32", "float64")


@opgen.infer_meta
def CustomAddInferMeta(x, y):
    """Like y if it is given, and else like x."""
    if y is None:
        return x
    _check_shapes(x, [y])
    return y


@opgen.infer_meta
def CustomAddVecInferMeta(x, y):
    """Like the first of y if it is given, and else like x."""
    _check_shapes(x, y or [])
    return y[0] if y else x


@opgen.infer_meta
def InplaceAddInferMeta(x, y):
    _check_shapes(x, [] if y is None else [y])
    return x, y


@opgen.infer_meta
def InplaceAddVecInferMeta(x, y):
    _check_shapes(x, y or [])
    return x, y


def _check_shapes(x, tensors):
    for tensor in tensors:
        sizes = zip(x.shape, tensor.shape, strict=False)
        if tensor.ndim != x.ndim or any(a != b and -1 not in (a, b) for a, b in sizes):
            raise ValueError(f"y must have the shape of x, {x.shape}, not {tensor.shape}")


# These two are formulas, so opgen derives their gradients.


@opgen.elementwise(dtypes=DTYPES)
def custom_add(x, y):
    """x + y, or 2x without y."""
    return 2 * x if y is None else x + y


@opgen.elementwise(dtypes=DTYPES)
def custom_optional_inplace_add(x, y):
    """2x + y and y + x, or 2x and None without y."""
    if y is None:
        return 2 * x, None
    return 2 * x + y, y + x


# Lists need composites, which call other ops on whole arrays and have written gradients.


def _sum(x, y):
    return x + sum(y) if y else 2 * x


def _sum_and_updates(x, y):
    return (2 * x + sum(y), [item + x for item in y]) if y else (2 * x, None)


@opgen.composite(dtypes=DTYPES, reference=_sum)
def custom_add_vec(ops, x, y):
    """x plus the sum of y, or 2x without y."""
    return ops.custom_add(x) if y is None else reduce(ops.custom_add, y, x)


@opgen.composite
def custom_add_vec_grad(ops, x, y, out_grad):
    return ops.custom_add(out_grad) if y is None else out_grad


@opgen.composite(dtypes=DTYPES, reference=_sum_and_updates)
def custom_optional_inplace_add_vec(ops, x, y):
    """2x plus the sum of y, and each y + x; or 2x and None without y."""
    doubled = ops.custom_add(x)
    if y is None:
        return doubled, None
    return reduce(ops.custom_add, y, doubled), [ops.custom_add(item, x) for item in y]


@opgen.composite
def custom_optional_inplace_add_vec_grad(ops, x, y, out_x_grad, out_y_grad):
    doubled = ops.custom_add(out_x_grad)
    if y is None:
        return doubled, None
    if out_y_grad is None:
        return doubled, [out_x_grad] * len(y)
    x_grad = reduce(ops.custom_add, out_y_grad, doubled)
    return x_grad, [ops.custom_add(out_x_grad, grad) for grad in out_y_grad]
