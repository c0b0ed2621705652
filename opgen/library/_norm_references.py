"""References and samples of the norms and the masked softmaxes."""

import math
from typing import Any

import numpy as np

Array = Any
Shape = tuple[int, ...]
Args = dict[str, Any]
Rng = np.random.Generator
_STEP = 1e-30


def _channel_axis(rank: int, data_format: str) -> int:
    return rank - 1 if data_format[-1] == "C" else 1


def _drawn(rng: Rng, shape: Shape, dtype: Any, axis: int, count: int) -> Args:
    """Draws x, epsilon, scale and bias, for statistics that each cover `count` elements.

    Few elements get a large epsilon, as close values magnify rounding.
    """
    size, epsilon = rng.choice([(1, 0.1), (1, 1e-5), (100, 1e-5)][: 3 if count >= 16 else 1])
    has_scale, has_bias = rng.random(2) < 0.75
    is_wide = dtype.itemsize == 2 and (rng.random() < 0.5 or not has_scale)
    scale, bias = rng.uniform(-2, 2, (2, shape[axis])).astype("float32" if is_wide else dtype)
    return {
        "x": (size * rng.uniform(-1.5, 2, shape)).astype(dtype),
        "epsilon": float(epsilon),
        "scale": scale if has_scale else None,
        "bias": bias if has_bias else None,
    }


def batch(rng: Rng, shape: Shape, dtype: Any) -> Args:
    data_format = str(rng.choice(["NCHW", "NHWC"]))
    axis = _channel_axis(len(shape), data_format)
    args = _drawn(rng, shape, dtype, axis, math.prod(shape) // (shape[axis] or 1))
    stored = dtype if args["scale"] is None else args["scale"].dtype
    deviation = np.max(abs(args["x"]), initial=1) * rng.uniform(0.7, 1, shape[axis])
    return args | {
        "mean": rng.uniform(-1, 1, shape[axis]).astype(stored),
        "variance": (deviation**2).astype(stored),
        "is_test": bool(rng.random() < 0.4),
        "momentum": float(rng.choice([0.9, 0.25])),
        "data_format": data_format,
        "use_global_stats": bool(rng.random() < 0.2),
        "trainable_statistics": bool(rng.random() < 0.3),
    }


def groups(rng: Rng, shape: Shape, dtype: Any) -> Args:
    data_format, count = str(rng.choice(["NCHW", "NHWC"])), int(rng.integers(1, 4))
    axis = _channel_axis(len(shape), data_format)
    wider = (*shape[:axis], count * shape[axis], *shape[axis + 1 :])
    args = _drawn(rng, wider, dtype, axis, math.prod(shape[1:]))
    return args | {"groups": count, "data_format": data_format}


def instances(rng: Rng, shape: Shape, dtype: Any) -> Args:
    return _drawn(rng, shape, dtype, 1, math.prod(shape[2:]))


def summed(x: Array, *_: Any) -> tuple[float, float]:
    """Returns the tolerance of gradients, whose sums gather a rounding error from each term."""
    return 16, max(8, math.sqrt(x.size))


def summed_twice(x: Array, *_: Any) -> tuple[float, float]:
    """Returns the tolerance of second-order gradients, which divide by the variance."""
    return 32, max(32, math.sqrt(x.size))


class _Norm:
    """A tensor whose elements are labelled by channel, and by the statistic that covers them."""

    def __init__(self, x: Array, data_format: str, groups: int | None, epsilon: float) -> None:
        """With `groups`, each sample has that many statistics. Without, each channel has one."""
        axis, positions = _channel_axis(x.ndim, data_format), np.indices(x.shape)
        self.x, self.epsilon = x * np.longdouble(1), epsilon
        self.channel, self.channels = positions[axis], x.shape[axis]
        self.label, self.labels = self.channel, self.channels
        if groups is not None:
            self.label = positions[0] * groups + self.channel * groups // max(self.channels, 1)
            self.labels = len(x) * groups
        self.mean = self.average(self.x)
        self.variance = self.average((self.x - self.mean[self.label]) ** 2)

    @staticmethod
    def _sums(values: Array, labels: Array, count: int) -> Array:
        terms = values.ravel() * np.longdouble(1)
        np.add.at(sums := np.zeros(count, terms.dtype), labels.ravel(), terms)
        return sums

    def average(self, values: Array) -> Array:
        return self._sums(values, self.label, self.labels) * self.labels / max(self.x.size, 1)

    @property
    def deviation(self) -> Array:
        return np.sqrt(self.variance + self.epsilon)

    def out(self, scale: Array | None = None, bias: Array | None = None) -> Array:
        out = (self.x - self.mean[self.label]) / self.deviation[self.label]
        out = out if scale is None else out * scale[self.channel]
        return out if bias is None else out + bias[self.channel]

    def gradients(self, grad: Array, scale: Array | None, is_fixed: bool = False) -> list[Array]:
        """Applies the chain rule through the variance and the mean, unless they are fixed."""
        centred = self.x - self.mean[self.label]
        x_grad = grad * (1 if scale is None else scale[self.channel]) / self.deviation[self.label]
        if not is_fixed:
            by_variance = self.average(x_grad * centred) / self.deviation**2
            x_grad = x_grad - centred * by_variance[self.label] - self.average(x_grad)[self.label]
        terms = grad * self.out(), grad
        return [x_grad, *(self._sums(each, self.channel, self.channels) for each in terms)]


def _stepped(value: Any, direction: Array | None) -> Any:
    return value if direction is None else value + 1j * _STEP * direction


def _second_order(
    own: _Norm, grad: Array, scale: Array | None, by_weights: list[Any], is_fixed: bool = False
) -> list[Array]:
    """Takes a complex step along the incoming gradients, which `own` has taken for x.

    Second derivatives are symmetric, so the first-order results change by the wanted gradients.
    """
    ones = np.ones(own.channels)
    scale, bias = map(_stepped, (ones if scale is None else scale, ones), by_weights)
    x_grad, scale_grad, _ = own.gradients(grad, scale, is_fixed)
    return [each.imag / _STEP for each in (x_grad, scale_grad, own.out(scale, bias))]


def batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    scale: Array | None,
    bias: Array | None,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> tuple[Array, ...]:
    own = _Norm(x, data_format, None, epsilon)
    if use_global_stats or is_test > trainable_statistics:
        own.mean, own.variance = mean, variance
    elif x.size:
        mean = own.mean + momentum * (mean - own.mean)
        variance = own.variance + momentum * (variance - own.variance)
    return own.out(scale, bias), mean, variance, own.mean, 1 / own.deviation, None


def batch_norm_grad(
    x: Array, scale: Array | None, bias: Array | None, mean: Array, _: Array, *rest: Any
) -> list[Array]:
    """Takes a batch's statistics from x, so that finite differences see how they move with it."""
    saved_mean, saved_variance, _, grad, _, epsilon, data_format, is_test, is_global, trains = rest
    own, is_fixed = _Norm(x, data_format, None, epsilon), is_global or is_test > trains
    if is_fixed:
        own.mean, own.variance, own.epsilon = saved_mean, saved_variance**-2, 0
    return own.gradients(grad, scale, is_fixed)


def batch_norm_double_grad(x: Array, scale: Array | None, *rest: Any) -> list[Array]:
    _, _, saved_mean, saved_variance, grad, by_x, *by_weights, _, epsilon, data_format = rest[:-3]
    is_test, is_global, trains = rest[-3:]
    own, is_fixed = (
        _Norm(_stepped(x, by_x), data_format, None, epsilon),
        is_global or is_test > trains,
    )
    if is_fixed:
        own.mean, own.variance, own.epsilon = saved_mean, saved_variance**-2, 0
    return _second_order(own, grad, scale, by_weights, is_fixed)


def group_norm(
    x: Array, scale: Array | None, bias: Array | None, epsilon: float, groups: int, data_format: str
) -> tuple[Array, ...]:
    own, shape = _Norm(x, data_format, groups, epsilon), (len(x), groups)
    return own.out(scale, bias), own.mean.reshape(shape), own.variance.reshape(shape)


def group_norm_grad(x: Array, scale: Array | None, *rest: Any) -> list[Array]:
    *_, grad, epsilon, groups, data_format = rest
    return _Norm(x, data_format, groups, epsilon).gradients(grad, scale)


def instance_norm(
    x: Array, scale: Array | None, bias: Array | None, epsilon: float
) -> tuple[Array, ...]:
    own = _Norm(x, "NCHW", x.shape[1], epsilon)
    return own.out(scale, bias), own.mean, 1 / own.deviation


def instance_norm_grad(x: Array, scale: Array | None, *rest: Any) -> list[Array]:
    *_, grad, epsilon = rest
    return _Norm(x, "NCHW", x.shape[1], epsilon).gradients(grad, scale)


def instance_norm_double_grad(x: Array, scale: Array | None, *rest: Any) -> list[Array]:
    _, _, grad, by_x, *by_weights, epsilon = rest
    own = _Norm(_stepped(x, by_x), "NCHW", x.shape[1], epsilon)
    return _second_order(own, grad, scale, by_weights)


def clip_by_norm(x: Array, max_norm: float) -> Array:
    return x / np.maximum(np.linalg.norm(x.astype(np.longdouble).ravel()) / max_norm, 1)


def norm(x: Array, axis: int, epsilon: float, is_test: bool) -> tuple[Array, Array]:
    squares = np.square(x, dtype=np.longdouble)
    length = np.sqrt(np.sum(squares, axis if x.ndim else None, keepdims=True) + epsilon)
    return x / length, length


def renorm(x: Array, p: float, axis: int, max_norm: float) -> Array:
    out = x.astype(np.longdouble)
    for part in np.moveaxis(out[..., None], axis % x.ndim, 0) if x.size else ():
        part /= np.maximum(np.linalg.norm(part.ravel(), p) / max_norm, 1)
    return out


def scores(rng: Rng, shape: Shape, dtype: Any) -> Args:
    """Draws scores, and a mask that all heads share and that never hides a whole row."""
    shared = tuple(1 if axis == len(shape) - 3 else size for axis, size in enumerate(shape))
    is_hidden = (rng.random(shared) < 0.3) & (np.indices(shared)[-1] > 0)
    mask = np.where(is_hidden, rng.choice([-1e4, -np.inf]), rng.uniform(-1, 1, shared))
    return {"x": rng.uniform(-4, 4, shape).astype(dtype), "mask": mask.astype(dtype)}


def square_scores(rng: Rng, shape: Shape, dtype: Any) -> Args:
    side = min(shape[-1], 131)
    return {"x": rng.uniform(-4, 4, (*shape[:-2], side, side)).astype(dtype)}


def fused_softmax_mask(x: Array, mask: Array) -> Array:
    total = x.astype(np.longdouble) + mask
    return np.exp(total - np.logaddexp.reduce(total, -1, keepdims=True))


def fused_softmax_mask_grad(out: Array, out_grad: Array) -> Array:
    weighted = out.astype(np.longdouble) * out_grad
    return weighted - out * weighted.sum(-1, keepdims=True)


def fused_softmax_mask_upper_triangle(x: Array) -> Array:
    return fused_softmax_mask(np.tril(x), np.triu(np.full(x.shape[-2:], -np.inf), 1))


def fused_softmax_mask_upper_triangle_grad(out: Array, out_grad: Array) -> Array:
    return fused_softmax_mask_grad(out, np.tril(out_grad))
