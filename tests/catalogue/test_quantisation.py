import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen_ops as ops
from family import Family


def f32(*values):
    return np.array(values, "float32")


class TestQuantisation(Family):
    names = """
        fake_quantize_abs_max fake_quantize_dequantize_abs_max fake_channel_wise_quantize_abs_max
        fake_channel_wise_quantize_dequantize_abs_max fake_dequantize_max_abs
    """
    checks = ("values", "attributes", "infer-meta", "gradient")

    def differs_from_paddle(self, name, args):
        return "values" if args.get("is_test") else None


@pytest.mark.parametrize(("round_type", "wanted"), [(0, [0, 0, 2, -2, 7]), (1, [0, 1, 2, -3, 7])])
def test_round_type_decides_ties(round_type, wanted):
    x = f32(0.49999997, 0.5, 1.5, -2.5, 7)
    assert ops.fake_quantize_abs_max(x, 4, round_type)[0].tolist() == wanted


def test_each_channel_keeps_its_zeros_its_extremes_and_its_nan():
    x = f32([0, 0], [3e38, -3e38], [1, np.nan])
    out, scale = ops.fake_channel_wise_quantize_dequantize_abs_max(x)
    assert_array_equal(out, [*x[:2], [np.nan] * 2])
    assert_array_equal(scale, f32(0, 3e38, np.nan))


def test_one_bit_has_only_the_level_zero():
    assert ops.fake_quantize_dequantize_abs_max(f32(1, -2), 1)[0].tolist() == [0, 0]


def test_an_empty_tensor_has_a_scale_of_zero():
    assert ops.fake_quantize_abs_max(f32())[1].tolist() == [0]
    assert ops.fake_channel_wise_quantize_abs_max(f32([], []))[1].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("fake_quantize_abs_max", (f32(1), 17), "bit_length is 17"),
        ("fake_quantize_dequantize_abs_max", (f32(1), 0), "bit_length is 0"),
        ("fake_quantize_abs_max", (f32(1), 8, 2), "round_type must"),
        ("fake_channel_wise_quantize_abs_max", (f32([1]), 8, 1, 2), "quant_axis"),
        ("fake_channel_wise_quantize_dequantize_abs_max", (f32(1, 2),), "x must"),
        ("fake_dequantize_max_abs", (f32(1, 2), f32(1, 2), 127), "scale must"),
    ],
)
def test_bad_input_names_the_op_and_the_argument(name, args, message):
    with pytest.raises(ValueError, match=f"^{name}: {message}"):
        getattr(ops, name)(*args)
