"""NumPy and SciPy references for the activation functions, and their tolerances."""

import math
from typing import Any

import numpy as np

from opgen import COMPLEX, FLOATS
from opgen.library._pointwise_references import Array, log1p, precise, scipy


def tail(ulp: float) -> dict[Any, tuple[float, float]]:
    """Returns the tolerance of x times a gate, which underflows before the product does."""
    return {FLOATS - "float64": (ulp, 1e-35), "float64": (ulp, 1e-304), COMPLEX: (ulp + 8, 1e-35)}


def sigmoid(x: Array) -> Array:
    # scipy.special.expit gives 0 in place of a subnormal number, and takes no complex ones.
    x = precise(x)
    return np.where(x.real < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x)))


def softplus(x: Array, beta: float, threshold: float) -> Array:
    scaled = beta * x
    if np.iscomplexobj(x):
        return np.where(scaled.real > min(threshold, 40), x, log1p(np.exp(scaled)) / beta)
    return np.where(scaled > threshold, x, np.logaddexp(0, scaled) / beta)


def logsigmoid(x: Array) -> Array:
    return -softplus(-x, 1, np.inf) if np.iscomplexobj(x) else scipy("log_expit")(x)


def logit(x: Array, eps: float) -> Array:
    bound = -scipy("logit")(eps)
    return np.clip(scipy("logit")(np.clip(x, 0, 1) if eps > 0 else x), -bound, bound)


def silu(x: Array) -> Array:
    return x * sigmoid(x)


def gelu(x: Array, approximate: bool) -> Array:
    if approximate:
        return x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    # SciPy's ndtr gives 0 in place of a subnormal number.
    return x * np.where(x < -37, np.exp(precise(scipy("log_ndtr")(x))), scipy("ndtr")(x))


def _gelu_ulp(x: Array, approximate: bool) -> Array:
    """Returns gelu's bound. Below 0, rounding errors grow by about the logarithm of the gate."""
    depth = np.clip(-np.nan_to_num(x), 0, 40)
    return 6 + 4 * (1.6 * depth + 0.072 * depth**3 if approximate else depth**2)


GELU_TOLERANCE = {
    FLOATS - "float64": lambda x, approximate: (_gelu_ulp(x, approximate), 1e-35),
    "float64": lambda x, approximate: (_gelu_ulp(x, approximate), 1e-304),
}


def mish(x: Array, threshold: float) -> Array:
    return x * np.tanh(softplus(x, 1, threshold))


def stanh(x: Array, scale_a: float, scale_b: float) -> Array:
    return np.tanh(precise(x) * scale_a) * scale_b


def softsign(x: Array) -> Array:
    return x * np.exp(-np.log1p(abs(precise(x))))


def tanh_shrink(x: Array) -> Array:
    """Returns x - tanh(x). Near 0, it uses the series of x cosh(x) - sinh(x), over cosh(x)."""
    series = sum(2 * k / math.factorial(2 * k + 1) * x ** (2 * k + 1) for k in range(14, 0, -1))
    return np.where(abs(x) < 2, series / np.cosh(x), x - np.tanh(x))


def swiglu(x: Array, y: Array) -> Array:
    gate, value = np.split(x, 2, axis=-1) if y is None else (x, y)
    return silu(gate) * value


def swiglu_sample(rng: np.random.Generator, shape: tuple[int, ...], dtype: Any) -> dict[str, Any]:
    x, y = (np.asarray(rng.normal(0, 3, shape)).astype(dtype) for _ in range(2))
    if shape and rng.integers(2):
        return {"x": np.concatenate([x, y], axis=-1), "y": None}
    return {"x": x, "y": y}


def thresholded_relu(x: Array, threshold: float, value: float) -> Array:
    return np.where((x > threshold) | np.isnan(x), x, value)


def hardswish(x: Array) -> Array:
    return np.select([x.real <= -3, x.real >= 3], [0, x], x * (x + 3) / 6)


def elu(x: Array, alpha: float) -> Array:
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))


def celu(x: Array, alpha: float) -> Array:
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0) / alpha)
