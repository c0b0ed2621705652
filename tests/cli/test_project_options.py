"""`generate`, `check` and `lint`: their options, messages and exit codes."""

import shlex

import pytest
import yaml

from support import ROOT, run_cli


@pytest.fixture
def folder(tmp_path):
    assert run_cli(tmp_path, "init", "my").exit_code == 0
    assert run_cli(tmp_path / "my", "generate").exit_code == 0
    return tmp_path / "my"


def test_generate_twice(folder):
    assert run_cli(folder, "generate").output == "my_ops: 1 op, 1 gradient; up to date\n"


def test_check_names_what_differs_and_the_repair(folder):
    options = ("--out", "other place/pkg")
    run_cli(folder, "generate", *options)
    package = folder / "other place" / "pkg"
    (package / "py.typed").unlink()
    (folder / "backward.yaml").write_text("")
    kernels = folder / "opgen_kernels.py"
    kernels.write_text(kernels.read_text().replace("sigmoid(", "tanh("))

    result = run_cli(folder, "check", *options)
    assert result.exit_code == 1
    assert "+    return x * m.tanh(beta * y)" in result.stdout
    for state, path in {
        "changed": "formulas/gate.py",
        "missing": "py.typed",
        "orphaned": "cpu/gate_grad.py",
    }.items():
        assert f"{state}: other place/pkg/{path}" in result.stdout
    assert not (package / "py.typed").exists()
    repair = result.stdout.rpartition("run `")[2].rstrip("`\n")
    assert run_cli(folder, *shlex.split(repair)[1:]).exit_code == 0
    assert run_cli(folder, "check", *options).exit_code == 0


@pytest.mark.parametrize("path", ["cpu/gate.py", "REFERENCE.md", "py.typed", ".opgen-files"])
def test_the_command_that_check_names_repairs_an_emptied_file(folder, path):
    file = folder / "my_ops" / path
    text = file.read_text()
    file.write_text("")
    result = run_cli(folder, "check")
    assert result.exit_code == 1 and result.stdout.endswith("out of date: run `opgen generate`\n")
    assert run_cli(folder, "generate").exit_code == 0
    assert file.read_text() == text


def test_check_says_what_generate_would_refuse(folder):
    file = folder / "my_ops" / "cpu" / "gate.py"
    file.write_text(text := f"<<<<<<< HEAD\n{file.read_text()}")
    refusal = run_cli(folder, "generate").stderr
    assert refusal.startswith("my_ops/cpu/gate.py: ") and "delete the file" in refusal
    assert file.read_text() == text
    assert run_cli(folder, "check").stdout.endswith(
        f"{refusal}my_ops is out of date: clear what is in the way, then run `opgen generate`\n"
    )
    file.unlink()
    assert run_cli(folder, "generate").exit_code == run_cli(folder, "check").exit_code == 0


def test_the_table_names_the_files_and_options_win(folder):
    (folder / "ops.yaml").rename(folder / "a.yaml")
    (folder / "opgen_kernels.py").rename(folder / "k.py")
    table = '[tool.opgen]\nops = ["a.yaml"]\nkernels = "k.py"\nbackward = []\nout = "src/pkg"\n'
    (folder / "pyproject.toml").write_text(table)
    assert run_cli(folder, "generate").stdout.startswith("src/pkg: 1 op, 0 gradients")
    result = run_cli(folder, "generate", "--backward", "backward.yaml", "--out", "typed")
    assert result.stdout.startswith("typed: 1 op, 1 gradient;")


@pytest.mark.parametrize("name", ["opgen_kernels.py", "kernels.py"])
def test_the_usual_names_without_a_table(folder, name):
    (folder / "pyproject.toml").unlink()
    (folder / "opgen_kernels.py").rename(folder / name)
    assert run_cli(folder, "generate").stdout.startswith("generated/opgen_ops: 1 op, 1 gradient")


def test_both_usual_kernel_files_are_read(folder):
    (folder / "pyproject.toml").unlink()
    gradient = "@opgen.elementwise\ndef gate_grad(x, y, out_grad, beta): return 7 * x, y"
    (folder / "kernels.py").write_text(f"import opgen\n{gradient}")
    assert run_cli(folder, "generate").exit_code == 0
    assert "7 * x" in (folder / "generated/opgen_ops/formulas/gate_grad.py").read_text()


def test_skip_missing_says_why(folder):
    (folder / "opgen_kernels.py").unlink()
    (folder / "pyproject.toml").write_text("[tool.opgen]\nskip-missing = true\nout = 'pkg'")
    assert run_cli(folder, "generate").stdout.splitlines()[:2] == [
        "left out gate: no kernel function is called gate",
        "left out gate_grad: its forward op, gate, is left out",
    ]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("[tool.opgen]\nkernel = 'k.py'", "has no key 'kernel' (did you mean 'kernels'?)"),
        ("[tool.opgen]\nout = ['a']", "out must be a path"),
        ("[tool.opgen]\nops = 1", "ops must be a path or a list of them"),
        ("[tool.opgen]\nskip-missing = 'yes'", "must be true or false"),
        ("[tool.opgen\n", "line 1"),
        ("tool = 1", "cannot read [tool.opgen]"),
    ],
)
def test_a_bad_table(folder, table, expected):
    (folder / "pyproject.toml").write_text(table)
    result = run_cli(folder, "generate")
    assert result.exit_code == 2
    assert result.stderr.startswith("pyproject.toml: ") and expected in result.stderr


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--ops nowhere.yaml", "nowhere.yaml: cannot read"),
        ("--kernels nowhere.py", "nowhere.py: cannot read"),
        ("--templates nowhere", "no such folder"),
        ("--out my-ops", "imported by its folder's name"),
        ("--out class", "imported by its folder's name"),
        ("--out math", "would hide one that it needs"),
        ("--out demo.py/pkg", "cannot"),
        ("--nonsense", "No such option"),
    ],
)
@pytest.mark.parametrize("command", ["generate", "check"])
def test_unusable_options(folder, command, options, expected):
    result = run_cli(folder, command, *options.split())
    assert result.exit_code == 2 and expected in result.stderr


def test_lint(folder):
    result = run_cli(folder, "lint", "ops.yaml", "backward.yaml")
    assert (result.exit_code, result.output) == (0, "1 op, 1 backward op, 0 errors, 0 warnings\n")
    (folder / "bad.yaml").write_text((folder / "ops.yaml").read_text().replace("float", "flaot"))
    result = run_cli(folder, "lint", "bad.yaml")
    assert result.exit_code == 1 and result.output.startswith("bad.yaml:4:31: ")
    assert run_cli(folder, "lint", "nowhere.yaml").exit_code == 2


OTHER_FILES = {
    "old names": "- op : f (old_f)\n  backward : g\n  inputs : {x : X}\n  outputs : {out : Y}\n",
    "versions": "- op : f\n  version :\n    - checkpoint : A new attribute\n",
    "extra arguments": "- op : f\n- op : g\n  extra_args : bool fast=false\n",
    "a list of names": "- f\n",
    "hooks": "- id : f\n  args : [--fix]\n",
}


@pytest.mark.parametrize("count", [1, 1200])
@pytest.mark.parametrize("item", OTHER_FILES.values(), ids=OTHER_FILES)
def test_yaml_that_holds_no_ops_gets_one_line(folder, item, count):
    (folder / "other.yaml").write_text("# A comment.\n" + item * count)
    result = run_cli(folder, "lint", "other.yaml")
    (line,) = result.output.splitlines()
    assert result.exit_code == 1 and line.startswith("other.yaml:2:3: this is not a file of ops")
    result = run_cli(folder, "lint", "other.yaml", "ops.yaml", "backward.yaml")
    assert result.output == f"{line}\n1 op, 1 backward op, 1 error, 0 warnings\n"
    result = run_cli(folder, "generate", "--ops", "ops.yaml", "--ops", "other.yaml")
    assert (result.exit_code, result.output) == (2, f"{line}\n")


def test_help_lists_every_command(tmp_path):
    output = run_cli(tmp_path, "--help").output.partition("Commands:")[2]
    commands = [line.split()[0] for line in output.strip().splitlines()]
    assert (
        " ".join(commands) == "generate check lint list compile cache verify bench explain init new"
    )


def test_the_pre_commit_hook(folder):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert hook["always_run"] and not hook["pass_filenames"]
    _, *args = hook["entry"].split()
    assert run_cli(folder, *args).exit_code == 0
    (folder / "backward.yaml").write_text("")
    assert run_cli(folder, *args).exit_code == 1


def override(folder, name, text):
    (folder / "own").mkdir()
    (folder / "own" / name).write_text(text)
    return run_cli(folder, "generate", "--templates", "own")


def test_a_template_that_adds_to_the_built_in_one(folder):
    text = '{% include "opgen/api.py.j2" %}\nNAMES = {{ ops | map(attribute="name") | list }}\n'
    assert "1 file written" in override(folder, "api.py.j2", text).stdout
    api = (folder / "my_ops" / "__init__.py").read_text()
    assert "def gate(" in api and api.endswith("NAMES = ['gate', 'gate_grad']\n")


def test_a_compiled_template_is_kept_until_its_text_changes(folder, monkeypatch):
    monkeypatch.setenv("OPGEN_CACHE_DIR", str(folder / "cache"))
    override(folder, "api.py.j2", "NUMBER = {{ 1 }}\n")
    kept = list((folder / "cache").glob("template_*"))
    kept[0].write_bytes(b"damaged")
    assert run_cli(folder, "check", "--templates", "own").exit_code == 0
    (folder / "own" / "api.py.j2").write_text("NUMBER = {{ 2 }}\n")
    run_cli(folder, "generate", "--templates", "own")
    assert (folder / "my_ops" / "__init__.py").read_text().endswith("NUMBER = 2\n")
    assert len(list((folder / "cache").glob("template_*"))) == len(kept) + 1


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("api.j2", "", "own/api.j2: no template has this name (did you mean 'api.py.j2'?)"),
        ("api.py.j2", "\n{% for %}", "own/api.py.j2:2:1: Expected an expression"),
        ("api.py.j2", "\n{{ opz }}", "own/api.py.j2:2:1: UndefinedError: 'opz' is undefined"),
        ("api.py.j2", "{{ 1 // (ops | length - 2) }}", "own/api.py.j2:1:1: ZeroDivisionError"),
        ("api.py.j2", "def (", "api.py.j2: what it gives for __init__.py is not Python"),
    ],
)
def test_a_mistake_in_a_template(folder, name, text, expected):
    result = override(folder, name, text)
    assert result.exit_code == 2 and result.stderr.startswith(expected)
