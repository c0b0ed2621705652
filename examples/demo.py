"""An op and its gradient, beside NumPy."""

import numpy as np

import opgen_ops as ops

x = np.array([[1.5, -2.0, np.inf], [0.0, -0.0, 3.0]], np.float32)
y = np.array([-1.0, 1.0, -0.0], np.float32)
grad = np.ones_like(x)

out, pullback = ops.vjp(ops.copysign, x, y)
x_grad, y_grad = pullback(grad)
expected_grad = np.where(x == 0, 0, np.where(np.signbit(x) == np.signbit(y), grad, -grad))

print(f"x\n{x}\ny\n{y}\n")
print(f"opgen_ops.copysign(x, y)\n{out}\nnumpy.copysign(x, y)\n{np.copysign(x, y)}\n")
print(f"the gradient of x\n{x_grad}\nthe same by NumPy\n{expected_grad}")
print(f"the gradient of y, summed over the rows that it was broadcast to\n{y_grad}")

np.testing.assert_array_equal(out, np.copysign(x, y))
np.testing.assert_array_equal(x_grad, expected_grad)
