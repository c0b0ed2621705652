import opgen
from opgen import math as m


@opgen.elementwise(dtypes=opgen.FLOATS)
def bias_gelu_gate(x, gate, bias):
    """x times the GELU of gate + bias, in its sigmoid form. The gradient is derived."""
    shifted = gate + bias
    return x * shifted * m.sigmoid(1.702 * shifted)
