"""The fused suite's formulas. Their gradients are derived."""

import opgen
from opgen import math as m


@opgen.elementwise
def gate(x, y, beta):
    return x * m.sigmoid(beta * y)


@opgen.elementwise
def bias_gelu_residual(x, bias, residual):
    z = x + bias
    return 0.5 * z * (1 + m.tanh(0.7978845608 * (z + 0.044715 * z * z * z))) + residual


@opgen.elementwise
def gaussian_loss(x, mean, log_variance):
    error = x - mean
    return 0.5 * (log_variance + error * error * m.exp(-log_variance)) + m.log1p(error * error)
