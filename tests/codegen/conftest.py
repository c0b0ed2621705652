import re

import pytest

from support import make_project, run_cli, write_project


def _entry(signature, rule="ElementwiseInferMeta", forward=None, kernel=(), **keys):
    """`signature` is `name (args) -> outputs`, and `rule` is `Func` or `Func [params]`."""
    name, args, outputs = re.fullmatch(r"(\w+) ?(\(.*\)) -> (.*)", signature).groups()
    lines = [f"- {'backward_op' if forward else 'op'} : {name}"]
    lines += [f"  forward : {forward}"] if forward else []
    lines += [f"  args : {args}", f"  output : {outputs}"]
    if not keys.keys() & {"invoke", "composite"}:
        func, _, params = rule.partition(" ")
        lines += ["  infer_meta :", f"    func : {func}", *[f"    param : {params}"] * bool(params)]
        lines += [
            "  kernel :",
            *(f"    {k} : {v}" for k, v in ({"func": name} | dict(kernel)).items()),
        ]
    return "\n".join([*lines, *(f"  {key} : {value}" for key, value in keys.items())]) + "\n"


@pytest.fixture(scope="session")
def entry():
    return _entry


@pytest.fixture
def build(tmp_path):
    """Generates a project from its YAML, forward and backward together, and its kernels."""
    return lambda yaml, kernels="": make_project(tmp_path, yaml, kernels=kernels)


@pytest.fixture
def refusal(tmp_path):
    """What `opgen generate` says of a project that it must refuse."""

    def refuse(yaml, kernels="", *options):
        write_project(tmp_path, yaml, kernels=kernels)
        result = run_cli(tmp_path, "generate", "--out", "refused", *options)
        assert result.exit_code == 2, result.output
        assert not (tmp_path / "refused").exists()
        return result.stderr

    return refuse


@pytest.fixture
def warnings(tmp_path):
    """The lines that `opgen generate` warns with, of a project that it must accept."""

    def generate(yaml, kernels="", *options):
        write_project(tmp_path, yaml, kernels=kernels)
        result = run_cli(tmp_path, "generate", "--out", "accepted", *options)
        assert result.exit_code == 0, result.output
        assert (tmp_path / "accepted" / "__init__.py").exists()
        return result.stderr.splitlines()

    return generate
