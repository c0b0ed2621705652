"""Each row edits a correct file. `^` in the new text marks where the one finding must point."""

import pytest

from opgen.diagnostics import Location

ARGS = "(Tensor x, Tensor y, float beta = 1.0f)"
KERNEL = "  kernel :\n    func : gate\n    data_type : x\n"
INFER_META = "  infer_meta :\n    func : ElementwiseInferMeta\n    param : [x, y]\n"
INPLACE = "inplace : (x -> out)"
TENSR = "gate: unknown type 'Tensr' (did you mean 'Tensor'?)"

ERRORS = [
    # Positions inside every style of YAML string.
    ("Tensor y", "^Tensr y", TENSR),
    (ARGS, "(Tensor x,\n\n       ^Tensr y, float beta = 1.0f)  # Tensr", TENSR),
    (ARGS, "'(Tensor x, ^Tensr y,\n     float beta, str s = \"it''s\")'", TENSR),
    (ARGS, '"(Tensor\\tx,\\x20^Tensr \\\n   y, float beta, str s = \\"\\u00e9\\")"', TENSR),
    (ARGS, ">- # Tensr\n    (Tensor x,\n    ^Tensr y, float beta)\n  # note", TENSR),
    (ARGS, "|\n    (Tensor x, ^Tensr y,\n    float beta)\n", TENSR),
    (ARGS, '&a (Tensor x, ^Tensr y, float beta, str s = "é😀")', TENSR),
    # Keys.
    ("output :", "^outptu :", "gate: unknown key 'outptu' (did you mean 'output'?)"),
    ("func : gate\n", "^fun : gate\n", "unknown key 'fun' in 'kernel' (did you mean 'func'?)"),
    ("op : gate", "^opp : gate", "unknown key 'opp' (did you mean 'op'?)"),
    (INPLACE, "^output : Tensor", "gate: duplicate key 'output' (first on line 3)"),
    (f"op : gate\n  args : {ARGS}", "^op : gate", "gate: missing key 'args'"),
    ("func : gate\n    data_type", "^data_type", "missing key 'func' in 'kernel'"),
    (INPLACE, "^backward_op : g", "'op' or 'backward_op', not both"),
    (KERNEL, "  invoke : f(x)\n  ^kernel : {func: f}\n", "'kernel' or 'invoke', not both"),
    (KERNEL, "  kernel : ^gate\n", "'kernel' takes a mapping with keys such as 'func', found text"),
    ("[x, y]", "^x, y", "'param' takes a list such as [x, y], found text"),
    (INPLACE, "optional : ^[y]", "'optional' takes text, found a list"),
    (INPLACE, "optional :^", "'optional' has no value"),
    (INPLACE, "support_dygraph_mode : ^maybe", "expected true or false, found 'maybe'"),
    # Names.
    ("op : gate", "op : ^../gate", "expected a name, found '.'"),
    ("op : gate", "op : gate^/x", "expected a name of letters, digits and '_' only, found '/'"),
    ("op : gate", "op : ^gâte", "expected a name (an ASCII identifier), found 'gâte'"),
    ("func : gate\n", "func : gate^; import os\n", "expected a kernel's name, found ';'"),
    # Signatures.
    ("Tensor y", "Tensor ^x", "gate: duplicate argument 'x'"),
    ("Tensor x, Tensor y", "Tensor x ^Tensor y", "expected ',' or ')', found 'Tensor'"),
    ("Tensor y", "^y", "expected a type and a name, found only 'y'"),
    ("1.0f)", "1.0f^", "expected ',' or ')', found the end of the value"),
    ("1.0f)", "1.0f, int ^n)", "'n' needs a default, since 'beta' before it has one"),
    ("1.0f)", "1.0f, Tensor ^z)", "tensor 'z' must come before attribute 'beta'"),
    ("1.0f", '^"one"', "gate: default '\"one\"' does not fit type 'float'"),
    ("Tensor y", "Tensor y = ^None", "a tensor takes no default"),
    ("Tensor(out)", "^tensor(out)", "unknown output type 'tensor' (did you mean 'Tensor'?)"),
    ("Tensor(out)", "Tensor(out)^{2}", "only a 'Tensor[]' output takes a size"),
    ("Tensor(out)", "Tensor(out), Tensor(^out)", "duplicate output 'out'"),
    # References within an entry.
    ("(x -> out)", "(^xx -> out)", "'xx' in 'inplace' is not a tensor input (did you mean 'x'?)"),
    ("(x -> out)", "(x -> out), (y -> ^out)", "'inplace' pairs output 'out' twice"),
    (INPLACE, "view : (x -> ^ou)", "'ou' in 'view' is not an output (did you mean 'out'?)"),
    (INPLACE, "optional : out, ^beta", "'beta' in 'optional' is not a tensor input or an output"),
    (INPLACE, "intermediate : ^x", "'x' in 'intermediate' is not an output"),
    (INPLACE, "data_transform : {skip_transform: ^z}", "'z' in 'skip_transform' is not a tensor"),
    ("no_need_buffer : b", "no_need_buffer : ^y", "gate_grad: 'y' in 'no_need_buffer' is not"),
    ("[x, y]", "[x, ^Y]", "'Y' in 'param' is not an argument (did you mean 'y'?)"),
    ("data_type : x", "data_type : ^beta", "is not a tensor input or a DataType attribute"),
    ("data_type : x", "backend : ^y > x", "'y' in 'backend' is not a Place attribute"),
    ("data_type : x", "data_type : complex(^z)", "'z' in 'data_type' is not a tensor input"),
    ("data_type : x", "data_type : ^DataType::FLOAT33", "(did you mean 'DataType::FLOAT32'?)"),
    ("1.0f)", "1.0f, Place ^place = {})", "Place attribute 'place' needs a 'backend' key"),
    ("func : gate\n", "func : gate {dense, ^dens -> dense}\n", "unknown storage kind 'dens'"),
    ("func : gate\n", "func : ^gate {dense -> dense}\n", "lists 1 input and 1 output, but the"),
    # Links.
    (": gate_grad\n\n", ": ^gate_gard\n\n", "entry 'gate_gard' (did you mean 'gate_grad'?)"),
    (": gate_grad\n\n", ": ^gate\n\n", "'gate' is not a 'backward_op' entry"),
    ("no_need_buffer : b", "backward : ^gate_grad", "is the backward entry of 'gate'"),
    ("b, float beta) ->", "b, Tensor ^z, float beta) ->", "'forward' has 3 inputs, but 'gate'"),
    ("Tensor(c)", "Tensor(c), Tensor(^d)", "'forward' has 2 outputs, but 'gate' has 1"),
    ("float beta) ->", "float beta, int ^n) ->", "'forward' has 2 attributes, but 'gate' has 1"),
    ("float beta) ->", "double ^beta) ->", "is 'double' in 'forward', but 'gate' has 'float beta'"),
    ("Tensor(c)", "Tensor[](^c)", "output 'c' is 'Tensor[]' in 'forward', but 'Tensor' in 'gate'"),
    ("c_grad", "^d_grad", "the gradient of one of its outputs (did you mean 'c_grad'?)"),
    ("Tensor c_grad", "Tensor[] ^c_grad", "'c_grad' is 'Tensor[]', but 'c' in 'forward' is"),
    ("(b_grad)", "(^bb_grad)", "gradient of an input in 'forward' (did you mean 'b_grad'?)"),
    ("c_grad, float beta", "c_grad, int ^beta", "is 'int', but 'beta' in 'forward' is 'float'"),
    ("c_grad, float beta", "c_grad, float ^betta", "has no default (did you mean 'beta'?)"),
    # YAML.
    ("  output", "^\toutput", "(indent with spaces, not tabs)"),
    ("op : gate", "op : ^!!python/name:os.system gate", "the schema has no YAML tags"),
    ("[x, y]", "&a [x, ^*a]", "alias 'a' names no value that ends before it"),
    ("- backward_op", "---\n^- backward_op", "a second YAML document starts here"),
    ("- backward_op", "- ^gate\n- backward_op", "expected an entry such as '- op : name'"),
    ("Tensor y", "Tensor é^\x01", "invalid text: control characters are not allowed"),
]

WARNINGS = [
    ("func : gate\n", "func : gate ^gate_sr\n", "no comma before kernel 'gate_sr'"),
    ("forward : gate", "forward : ^gait", "unknown forward op 'gait' (did you mean 'gate'?)"),
    ("no_need_buffer : b", "backward : ^by_hand", "unknown backward entry 'by_hand'"),
    ("(Tensor a, Tensor b, Tensor c_grad", "(Tensor c_grad, Tensor ^a, Tensor b", "comes after"),
    ("1.0f)", "1.0f, int n = ^true)", "default 'true' is converted to 'int'"),
    ("data_type : x", "data_type : ^GetGateKernelType", "is taken for a C++ function"),
    (KERNEL, "  invoke : f(x, 0.0f, y.dtype(), ^bet)\n", "(did you mean 'beta'?)"),
    # Keys that only Paddle's compiler and its distributed runs use.
    ("[x, y]", "[x, y]\n    local_shape : ^bet", "'beta'?); opgen ignores 'local_shape'"),
    ("[x, y]", "[x, y]\n    global_shape : out, ^z", "'z' is not an argument or an output"),
    ("[x, y]", "[x, y]\n    local_shape : ^[out]", "found a list"),
    ("[x, y]", "[x, y]\n    spmd_rule :^", "has no value; opgen ignores 'spmd_rule'"),
    (INPLACE, "traits : pir::Trait^<1>", "opgen ignores 'traits'"),
    (INPLACE, "interfaces : ^[a]", "opgen ignores 'interfaces'"),
]


def edit(text, old, new):
    assert old in text
    before, after = text.replace(old, new, 1).split("^")
    lines = before.split("\n")
    return before + after, Location("ops.yaml", len(lines), len(lines[-1]) + 1)


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(
    ("severity", "old", "new", "message"),
    [("error", *row) for row in ERRORS] + [("warning", *row) for row in WARNINGS],
)
def test_one_finding(read, gate, newline, severity, old, new, message):
    text, location = edit(gate, old, new)
    schema = read(text.replace("\n", newline))
    assert [(found.location, found.severity) for found in schema.diagnostics] == [
        (location, severity)
    ]
    assert message in schema.diagnostics[0].message
    assert severity == "error" or len(schema.entries) == 2


def messages(schema):
    return [str(found) for found in schema.diagnostics]


def test_all_mistakes_come_in_one_run(read, gate):
    for old, new in [
        ("Tensor y", "Tensr y"),
        ("1.0f", "1.0.0"),
        ("-> out", "-> res"),
        ("(b_grad)", "(z)"),
    ]:
        gate = gate.replace(old, new)
    schema = read(gate + "- {op: fine, args: (Tensor x), output: Tensor, invoke: f(x)}\n")
    assert messages(schema) == [
        f"ops.yaml:2:21: {TENSR}",
        "ops.yaml:2:43: gate: invalid number '1.0.0'",
        "ops.yaml:10:19: gate: 'res' in 'inplace' is not an output",
        "ops.yaml:16:35: gate_grad: output 'z' is not the gradient of an input in 'forward'",
    ]
    assert list(schema.entries) == ["fine"]
    assert (schema.op_count, schema.backward_count) == (2, 1)


@pytest.mark.parametrize(
    ("removed", "expected"),
    [
        (KERNEL, "1:3: gate: missing key 'kernel'"),
        (INFER_META, "1:3: gate: missing key 'infer_meta'"),
        (INFER_META + KERNEL, "1:8: warning: gate: the entry has no 'kernel', 'invoke' or"),
        ("  backward : gate_grad\n", "13:13: warning: gate_grad: 'gate' has no 'backward' key"),
    ],
)
def test_left_out_keys(read, gate, removed, expected):
    (message,) = messages(read(gate.replace(removed, "")))
    assert message.startswith(f"ops.yaml:{expected}")


def test_duplicate_entry(read, gate):
    schema = read(gate + gate.split("\n\n")[0])
    assert messages(schema) == ["ops.yaml:23:8: gate: duplicate entry (first at ops.yaml:1:8)"]
    assert schema.entries["gate"].location.line == 1


def test_two_backward_entries_for_one_op(read, gate):
    copy = gate.split("\n\n")[1].replace("gate_grad", "other_grad")
    assert messages(read(gate + copy)) == [
        "ops.yaml:24:13: other_grad: the backward entry of 'gate' is 'gate_grad', not this one"
    ]


def test_renamed_attribute_is_a_warning(read, gate):
    assert messages(read(gate.replace("beta)", "gamma)"))) == [
        "ops.yaml:14:45: warning: gate_grad: attribute 'gamma' in 'forward' stands for 'beta' "
        "of 'gate'"
    ]


def test_cycle(read):
    schema = read("""
- backward_op : g
  forward : g (Tensor x) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  invoke : f(out_grad)
  backward : g
""")
    assert messages(schema) == ["ops.yaml:7:14: g: 'backward' leads back to 'g'"]


def test_kernel_without_inputs_needs_a_place_and_a_dtype(read):
    schema = read("- {op: f, args: (), output: Tensor, kernel: {func: f}, infer_meta: {func: F}}")
    assert messages(schema) == [
        "ops.yaml:1:8: f: an op with no tensor input needs a Place and a DataType attribute"
    ]


def test_broken_yaml_keeps_earlier_entries(read, gate):
    schema = read(gate.replace("[a, b]", "[a, b"))
    (message,) = messages(schema)
    assert message.startswith("ops.yaml:20:10: invalid YAML: ")
    assert "from line 19" in message
    assert list(schema.entries) == ["gate"]


@pytest.mark.parametrize("key", ["local_shape", "global_shape"])
@pytest.mark.parametrize("name", ["beta", "x", "out"])
def test_a_shape_key_names_an_argument_or_an_output(read, gate, key, name):
    schema = read(gate.replace("[x, y]", f"[x, y]\n    {key} : {name}"))
    assert schema.diagnostics == () and len(schema.entries) == 2


def test_a_bad_item_before_the_first_op_is_reported_alone(read, gate):
    schema = read(f"- notes\n{gate}")
    (message,) = messages(schema)
    assert message.startswith("ops.yaml:1:3: expected an entry") and len(schema.entries) == 2
