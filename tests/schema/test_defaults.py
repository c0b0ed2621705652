import pytest

VALUES = [
    ("bool", "true", True),
    ("bool", "0", False),
    ("int", "-1", -1),
    ("int", "true", 1),
    ("int", "(2 << 12) - 1", 8191),
    ("int", "1 << 2 + 1", 8),
    ("int", "9 - 2 - 3 * 2", 1),
    ("int", "-7 / 2", -3),
    ("int", "010", 8),
    ("int", "0x1F", 31),
    ("int64_t", "0L", 0),
    ("int64_t", "INT64_MAX", 2**63 - 1),
    ("float", "0", 0.0),
    ("float", "1.", 1.0),
    ("float", ".5f", 0.5),
    ("float", "0.1f", 0.1),
    ("float", "1.0e-8f", 1e-8),
    ("float", "1.0f/8", 0.125),
    ("double", "1/8", 0.0),
    ("str", '""', ""),
    ("str", r'"a, (b)  \"c\""', 'a, (b)  "c"'),
    ("int[]", "{}", ()),
    ("IntArray", "{1, -1}", (1, -1)),
    ("double[]", "{1, 2.5}", (1.0, 2.5)),
    ("bool[]", "{true}", (True,)),
    ("str[]", '{"a", "b"}', ("a", "b")),
    ("Scalar", "0", 0),
    ("Scalar", "false", False),
    ("Scalar", '"1e-5"', 1e-5),
    ("Scalar", '"-2"', -2.0),
    ("Scalar(double)", "1e-8", 1e-8),
    ("DataType", "DataType::FLOAT32", "float32"),
    ("DataType", "DataType::UNDEFINED", None),
    ("DataLayout", "DataLayout::NHWC", "NHWC"),
    ("Place", "CPUPlace()", "cpu"),
    ("Place", "{}", None),
]

MISTAKES = [
    ("bool", "True", "unknown constant 'True' (did you mean 'true'?)"),
    ("bool", "2", "default '2' does not fit type 'bool'"),
    ("int", "1.5", "default '1.5' does not fit type 'int'"),
    ("int", "{1, 2}", "default '{1, 2}' does not fit type 'int'"),
    ("int", "INT64_MAX", "is out of range for 'int'"),
    ("int", "09", "invalid number '09'"),
    ("int", "1 / 0", "division by zero"),
    ("int", "1 << 9999999999", "a count from 0 to 63"),
    ("int", "INT64_MAX * INT64_MAX", "does not fit in 64 bits"),
    ("int", "9" * 5000, "invalid number"),
    ("int", "__import__(1)", "unknown constant '__import__'"),
    ("int", "", "expected a number, found ','"),
    ("float", "1e999", "does not fit in 64 bits"),
    ("float", "true", "does not fit type 'float'"),
    ("str", "mean", "a string is written in double quotes"),
    ("str", r'"\q"', "printable characters and the escapes"),
    ("str", '"open', "no closing quote"),
    ("int[]", "1", "a list is written in braces"),
    ("int[]", "{1, 2.5}", "default '2.5' does not fit type 'int[]'"),
    ("Scalar", '"one"', "does not fit type 'Scalar'"),
    ("DataType", "DataType::float32", "(did you mean 'DataType::FLOAT32'?)"),
    ("Place", "CPUPlace", "(did you mean 'CPUPlace()'?)"),
]


@pytest.mark.parametrize(("type_", "text", "value"), VALUES)
def test_value(read_args, type_, text, value):
    default = read_args(f"{type_} a = {text}").entries["f"].signature.args[0].default
    assert (default.text, repr(default.value)) == (text, repr(value))


@pytest.mark.parametrize(("type_", "text", "message"), MISTAKES, ids=lambda text: text[:20])
def test_mistake(read_args, type_, text, message):
    (error,) = read_args(f"{type_} a = {text}, int b = 0").diagnostics
    assert message in error.message
