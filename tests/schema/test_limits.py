import pytest

from opgen.schema import limits

LAUGHS = "- op : f\n  python_api :\n    a0 : &a0 ha\n" + "".join(
    f"    a{n + 1} : &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9)
)
FILES = {
    "is over 16 MiB": lambda: "#" * (limits.MAX_FILE_BYTES + 1),
    "nested over 32 levels": lambda: "- " * 100_000,
    "aliases expand to over": lambda: LAUGHS,
    "over 20000 characters": lambda: f"- op : {'x' * 20_001}",
    "over 256 items": lambda: f"- op : [{'x, ' * 257}]",
}
ARGS = {
    "name is over 128 characters": f"Tensor {'x' * 129}",
    "list has over 256 items": ", ".join(f"Tensor x{n}" for n in range(257)),
    "expression is nested over 32": f"int n = {'(' * 5000}1{')' * 5000}",
    "nested over 32 levels": f"int n = {'-' * 5000}1",
}


@pytest.mark.parametrize("message", FILES)
def test_file_past_a_limit(read, message):
    (error,) = read(FILES[message]()).diagnostics
    assert message in error.message


@pytest.mark.parametrize("message", ARGS)
def test_signature_past_a_limit(read_args, message):
    (error,) = read_args(ARGS[message]).diagnostics
    assert message in error.message


def test_signature_at_the_limits(read_args):
    tensors = [f"Tensor x{n}" for n in range(limits.MAX_ITEMS - 1)]
    long_sum = f"int {'n' * limits.MAX_NAME_CHARS} = {'+'.join(['1'] * 5000)}"
    args = read_args(", ".join([*tensors, long_sum])).entries["f"].signature.args
    assert args[-1].default.value == 5000


def test_reading_stops_after_too_many_errors(read, gate):
    errors = read(gate + "- x\n" * 5000).errors
    assert len(errors) == limits.MAX_ERRORS + 1
    assert "not read from here on" in errors[-1].message
