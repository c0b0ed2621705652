import numpy as np
import pytest

import opgen_ops


class OnBackend:
    """The ops of opgen_ops on one back end, with NumPy arrays in and out."""

    def __init__(self, backend):
        self.backend = backend

    def put(self, value):
        return self.backend.from_numpy(value.copy()) if type(value) is np.ndarray else value

    def get(self, result):
        if isinstance(result, tuple):
            return tuple(map(self.get, result))
        return None if result is None else self.backend.to_numpy(result)

    def __getattr__(self, name):
        function = getattr(opgen_ops, name)
        return lambda *args, **options: self.get(function(*map(self.put, args), **options))

    def gradients(self, name, *args):
        """The pullback of the last argument, at the others."""
        *inputs, out_grad = map(self.put, args)
        return self.get(opgen_ops.vjp(getattr(opgen_ops, name), *inputs)[1](out_grad))


@pytest.fixture
def on(backend):
    return OnBackend(backend)


@pytest.fixture
def same():
    """Asserts a result's dtype, shape and values, with the sign of each zero."""

    def check(result, values, dtype):
        expected = np.array(values, dtype)
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "biuc":
            np.testing.assert_array_equal(result, expected)
            return
        result, expected = result.astype("float64"), expected.astype("float64")
        np.testing.assert_array_equal(result, expected)
        np.testing.assert_array_equal(*(np.signbit(a[expected == 0]) for a in (result, expected)))

    return check
