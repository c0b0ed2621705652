"""Measures the worst error of float32 primitives over all 2^32 inputs, on this CPU.

    python tools/measure_accuracy.py [PRIMITIVE ...]

The reference is NumPy's or SciPy's float64 function. Fails if any error is above 2 ulp.
"""

import argparse
import sys

import numpy as np
from scipy import special

from opgen import math as m
from opgen.testing.primitives import CpuFunction, ulp_errors

DEFAULT = ["exp", "expm1", "log", "log1p", "tanh", "erf", "sin", "cos"]
NOT_IN_NUMPY = {"erf": special.erf, "erfc": special.erfc, "sigmoid": special.expit}
BOUND = 2
# Small enough that every temporary array stays in the cache.
CHUNK = 1 << 15


def worst_error(name: str) -> tuple[float, float]:
    """The largest error in ulp, and the input that has it."""
    function = CpuFunction(getattr(m, name), "float32")
    reference = NOT_IN_NUMPY.get(name) or getattr(np, name)
    offsets = np.arange(CHUNK, dtype=np.uint32)
    worst = (0.0, 0.0)
    for start in range(0, 1 << 32, CHUNK):
        x = (offsets + start).view(np.float32)
        actual, exact = function(x), reference(x.astype(np.float64))
        # A correctly rounded result is within half an ulp, and most results are.
        differs = actual.view(np.uint32) != exact.astype(np.float32).view(np.uint32)
        differs &= ~(np.isnan(actual) & np.isnan(exact))
        if differs.any():
            errors = ulp_errors(actual[differs], exact[differs])
            worst = max(worst, (float(errors.max()), float(x[differs][errors.argmax()])))
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure float32 primitives on every input.")
    parser.add_argument("primitives", nargs="*", default=DEFAULT)
    failed = []
    for name in parser.parse_args().primitives:
        with np.errstate(all="ignore"):
            error, x = worst_error(name)
        print(f"{name:8} {error:.3f} ulp at {x:.9g}", flush=True)
        if error > BOUND:
            failed.append(name)
    if failed:
        sys.exit(f"above {BOUND} ulp: {', '.join(failed)}")


if __name__ == "__main__":
    main()
