"""Derives a backward entry's formula from its forward op, which may itself be a gradient."""

from collections.abc import Mapping, Sequence
from typing import Any

from opgen.codegen import statics
from opgen.codegen.bound import Bound, Unbound
from opgen.codegen.traced import Values
from opgen.formula.derive import Seed, derive
from opgen.formula.graph import Graph, Node, identity_of, reachable, substitute
from opgen.language import dtypes
from opgen.language.operands import SCALAR, Operand


def constants_of(bound: Bound) -> set[str]:
    """Returns the entry's tensors that are constants at every order of gradient.

    They are the op's inputs for which its first backward entry has no `_grad` output.
    """
    if bound.forward is None:
        return set()
    if bound.forward.forward is None:
        inputs = (bound.renamed.get(name, "") for name in bound.forward.tensor_names)
        return {name for name in inputs if f"{name}_grad" not in bound.output_names}
    return {bound.renamed.get(name, "") for name in constants_of(bound.forward)}


class Derived:
    """A derived gradient. Like a written formula, it is called with a graph and named arguments."""

    def __init__(self, bound: Bound) -> None:
        assert bound.forward is not None
        self.bound, self.forward = bound, bound.forward
        if self.forward.formula is None:
            kernel = bound.entry.kernel.funcs[0].name.text if bound.entry.kernel else bound.name
            raise Unbound(
                bound.entry.location,
                f"no kernel function is called {kernel}, and none can be derived: "
                f"{self.forward.name} calls a library or invokes another op, so write it",
            )
        self.lower = self.forward.formula
        self.renamed = bound.renamed
        self.is_complex = any(dtypes.COMPLEX & {*group.dtypes} for group in self.lower.groups)
        for name in bound.output_names:
            if name.removesuffix("_grad") not in map(self.renamed.get, self.forward.tensor_names):
                raise Unbound(bound.entry.location, f"{name} is the gradient of no forward input")

    def __call__(self, graph: Graph, values: Values) -> list[Any]:
        """Returns the gradients. Raises Unbound if an unsaved static argument would change them."""
        unsaved = [old for old in self.forward.arg_names if self.renamed.get(old) not in values]
        results, refusal = [], None
        for guess in statics.combinations(self.forward, unsaved):
            try:
                results.append((guess, self._derive(graph, values, guess)))
            except (ValueError, NotImplementedError) as error:
                refusal = error
        if not results:
            assert refusal is not None
            raise refusal
        table = [(guess, list(map(identity_of, result))) for guess, result in results]
        if needed := statics.selectors_of(table):
            raise self._lacks(needed)
        return results[0][1]

    def _derive(self, graph: Graph, values: Values, guess: Values) -> list[Any]:
        args, missing = self._forward_args(graph, values, guess)
        outputs = self.lower.compute(graph, args)
        named = dict(zip(self.bound.renamed_outputs.items(), outputs, strict=True))
        seeds = [
            Seed(output, values[f"{own}_grad"], self.lower.is_per_row(old, output))
            for (old, own), output in named.items()
            if values.get(f"{own}_grad") is not None
        ]
        constants = constants_of(self.bound)
        inputs = {
            self.renamed[old]: args[old]
            for old in self.forward.tensor_names
            if args[old] is not None and old in self.renamed and self.renamed[old] not in constants
        }
        derived = derive(graph, seeds, list(inputs.values()), self.is_complex)
        gradients = dict(zip(inputs, derived, strict=True))
        for name, gradient in gradients.items():
            if f"{name}_grad" not in self.bound.output_names and isinstance(gradient, Node):
                raise Unbound(
                    self.bound.entry.location,
                    f"{self.forward.name} depends on {name}, and there is no output {name}_grad "
                    f"for that derivative: add one, or write {self.forward.name} without {name}",
                )
        results = [gradients.get(name.removesuffix("_grad")) for name in self.bound.output_names]
        saved = {
            output: values[own]
            for (_, own), output in named.items()
            if isinstance(output, Node) and output.op and self._can_read(own, values)
        }
        # Saved outputs replace the nodes that would recompute them. If the forward op is itself a
        # gradient, its output may have been summed, and then differs from the formula's value.
        is_exact = self.forward.forward is None
        if is_exact or (_reads(results, missing) and len(self.bound.chain[0].tensor_names) == 1):
            results = substitute(results, saved)
        if needed := _reads(results, missing):
            raise self._lacks(needed)
        return results

    def _can_read(self, name: str, values: Values) -> bool:
        return values.get(name) is not None and name not in self.bound.shape_only

    def _forward_args(
        self, graph: Graph, values: Values, guess: Values
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """Returns the forward formula's arguments, and the forward name of each unsaved operand."""
        args, missing = {}, {}
        for arg in self.forward.entry.signature.args:
            old, own = arg.name, self.renamed.get(arg.name, "")
            if own in values:
                args[old] = values[own]
                if own in self.bound.shape_only and values[own] is not None:
                    missing[own] = old
            elif old in guess and not (arg.is_tensor and guess[old]):
                args[old] = guess[old]
            else:
                map = self.lower.rows.operand("input", old).map if arg.is_tensor else SCALAR
                args[old] = graph.read(Operand.input(f"{self.bound.name} lacks {old}", map))
                missing[args[old].operand.name] = old
        return args, missing

    def _lacks(self, names: Sequence[str]) -> Unbound:
        types = {arg.name: arg.type.spelling for arg in self.forward.entry.signature.args}
        fixes = [
            f"take {own} out of no_need_buffer"
            if (own := self.renamed.get(old, old)) in self.bound.shape_only
            else f"add `{types[old]} {own}` to its args"
            for old in names
        ]
        reason = f"the gradient cannot be derived from what the entry saves: {' and '.join(fixes)}"
        return Unbound(self.bound.entry.location, reason)


def _reads(results: Sequence[Any], missing: Mapping[str, str]) -> list[str]:
    read = (node.operand for node in reachable(results) if node.op is None)
    names = dict.fromkeys(operand.name for operand in read if operand.role == "input")
    return [missing[name] for name in names if name in missing]
