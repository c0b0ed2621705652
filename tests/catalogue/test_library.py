"""The ops that call a library, against references, Paddle's kernels and finite differences."""

import itertools

import numpy as np
import pytest

from family import Family, OnTorch, flat
from opgen.testing.verify import oracle
from opgen.testing.verify.compare import compare
from opgen.testing.verify.draw import draw
from opgen.testing.verify.recipes import Recipes
from opgen.testing.verify.subject import flatten, map_arrays

HERMITIAN = ("cholesky", "eigh", "eigvalsh")
COMPLEX_IN_PADDLE = """
    det einsum fft_c2c fft_c2r inverse kron masked_select matmul matrix_power nonzero qr slogdet
    triangular_solve
"""


def drawn_calls(subject, dtypes, count):
    """Calls that have a gradient, in each of these dtypes that the op takes."""
    recipes = Recipes(subject)
    for dtype in (dtype for dtype in dtypes if dtype in subject.op.declared_dtypes):
        usual = recipes.usual(dtype)
        modes = itertools.chain([usual], recipes.variations(usual, count))
        for recipe in itertools.islice(modes, count):
            args = draw(subject, recipe, recipes.rng(recipe.choice))[0]
            if not args.get("is_test"):
                yield args


def signs(paddle, vectors):
    """The factors that bring Paddle's real vectors to opgen's convention."""
    return paddle.sign(vectors[..., :1, :]).detach()


class TestLibraryCalls(Family):
    names = """
        addmm bilinear bmm cholesky cholesky_solve det eigh eigvalsh einsum inverse kron matmul
        matrix_power multi_dot mv qr slogdet solve svd svdvals triangular_solve fft_c2c fft_c2r
        fft_r2c argsort kthvalue nonzero searchsorted topk masked_select unique_consecutive
    """
    not_on_dask = ("nonzero", "masked_select", "unique_consecutive")

    def calls(self, subject):
        yield from drawn_calls(subject, ["float32"], 12)
        if subject.name in COMPLEX_IN_PADDLE.split():
            yield from drawn_calls(subject, ["complex64"], 12 if "fft" in subject.name else 3)

    def call_paddle(self, paddle, name, args):
        if name == "einsum":
            # Paddle's kernel takes only the explicit equations that this function writes for it.
            return paddle.einsum(args["equation"], *args["x"]), args["x"], args["x"]
        if name == "searchsorted":
            # Paddle puts an infinity or NaN last, so it gets numbers that lie in the same order.
            for key in "sorted_sequence", "values":
                args[key] = paddle.nan_to_num(args[key], 30.0, 20.0, -20.0)
        results = super().call_paddle(paddle, name, args)
        if name in ("eigh", "eigvalsh"):
            return results[0], results[1] * signs(paddle, results[1])
        if name == "svd":
            u, s, vh = results
            return u * signs(paddle, u), s, vh * signs(paddle, u).mT
        return results

    def differs_from_paddle(self, name, args):
        x, y = args.get("x"), args.get("y")
        match name:
            case "svd" if args["full_matrices"] and x.shape[-2] != x.shape[-1]:
                # Any columns that complete the basis will do. test_linear_algebra.py checks ours.
                return "values"
            case "svdvals" if x.ndim > 3:
                return "values"
            case "topk" if not args["k"]:
                return "values"
            case "einsum" if args["equation"] == "iij,k->jki":
                return "values"
            case "qr" if args["mode"] == "r":
                return "gradients"
            case "qr" if args["mode"] == "complete" and x.shape[-2] > x.shape[-1]:
                return "gradients"
            case "einsum" | "matrix_power" | "slogdet" if np.iscomplexobj(x[0]):
                return "gradients"
            case "matmul" if args["transpose_x"] and x.ndim != y.ndim:
                return "gradients"
            case "matmul" if args["transpose_y"] and y.ndim == 1:
                return "gradients"
            case "eigh" | "eigvalsh" if x.ndim > 2:
                return "gradients"
            case "triangular_solve" if args["unitriangular"] and not args["upper"]:
                return "gradients"
            case "triangular_solve" | "cholesky_solve" if x.ndim != y.ndim:
                return "gradients" if {*x.shape[:-2], *y.shape[:-2]} == {1} else None
        return None

    def test_pytorch_gives_the_references_values(self, torch, subject):
        for args in drawn_calls(subject, ("float64", "complex128"), 12):
            results = subject.op.run(tuple(map_arrays(torch.tensor, args).values()))
            named = dict(zip(subject.bound.output_names, results, strict=True))
            found = {name: tensor.numpy() for name, tensor in flatten(named)}
            wanted = oracle.expect(subject, map_arrays(np.copy, args))
            compare(found, wanted)

    def test_two_derivatives_under_pytorch(self, torch, subject):
        if not subject.op.backward:
            pytest.skip("the op has no gradient")
        on_torch, calls = OnTorch(torch), list(drawn_calls(subject, ("float64", "complex128"), 2))
        for args in calls[0], calls[-1]:
            leaves = map_arrays(lambda a: on_torch.put(a, a.dtype.kind in "fc"), args)
            inputs = [t for _, t in flatten(leaves) if getattr(t, "requires_grad", False)]
            count = min(args["x"].shape[-2:]) if subject.name in ("qr", "svd") else None

            def call(*tensors, args=args, count=count):
                fresh = iter(tensors)
                given = map_arrays(
                    lambda a: next(fresh) if a.dtype.kind in "fc" else torch.tensor(a), args
                )
                if subject.name in HERMITIAN:
                    given["x"] = (given["x"] + given["x"].mH) / 2
                results = flat(subject.function()(*given.values()))
                if count:
                    results = [results[0][..., :count], *results[1:-1], results[-1][..., :count, :]]
                kept = results[: 1 if subject.name in ("eigvalsh", "einsum") else None]
                return tuple(result for result in kept if result.requires_grad and result.numel())

            torch.manual_seed(0)
            quickly = {"fast_mode": True, "check_undefined_grad": False}
            assert torch.autograd.gradcheck(call, inputs, **quickly)
            if subject.name != "eigvalsh":
                assert torch.autograd.gradgradcheck(call, inputs, **quickly)
