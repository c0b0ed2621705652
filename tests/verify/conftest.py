import textwrap

import pytest

from support import run_cli, write_project


@pytest.fixture
def one_op(tmp_path):
    """Writes a project of one op, `f`, and returns a function that runs `opgen` in it."""

    def write(kernels, args="Tensor x, Tensor y", rule="ElementwiseInferMeta", grad=None, more=""):
        tensors = [arg.split()[1] for arg in args.split(", ") if arg.startswith("Tensor")]
        names = ", ".join(tensors)
        own = args.split(", ")
        own.insert(len(tensors), "Tensor out_grad")
        ops = f"""
            - op: f
              args: ({args})
              output: Tensor(out)
              infer_meta: {{func: {rule}, param: [{names}]}}
              kernel: {{func: f}}
              {"backward: f_grad" if grad else ""}
              {more}
            """
        backward = f"""
            - backward_op: f_grad
              forward: f ({args}) -> Tensor(out)
              args: ({", ".join(own)})
              output: {", ".join(f"Tensor({name}_grad)" for name in tensors)}
              infer_meta: {{func: GeneralGradInferMeta, param: [{grad}]}}
              kernel: {{func: f_grad}}
            """
        write_project(tmp_path, ops, backward if grad else "", textwrap.dedent(kernels))
        return lambda *words: run_cli(tmp_path, *words, "--out", "scratch_verified")

    return write


@pytest.fixture
def verify(one_op):
    """Runs `opgen verify` on such a project, in one dtype so that little is compiled."""

    def run(*args, dtype="float32", only=(), **options):
        return one_op(*args, **options)("verify", *only, "--quick", "--dtype", dtype)

    return run
