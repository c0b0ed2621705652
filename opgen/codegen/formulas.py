"""Traces an entry's formula once for each case, and checks the resulting graphs."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from opgen.codegen import statics
from opgen.codegen.bound import Bound, Unbound
from opgen.codegen.gradients import Derived
from opgen.codegen.kernel_files import diagnose, locate
from opgen.codegen.params import ParamList, names_in
from opgen.codegen.traced import BoundFormula, Rows, Traced, Values
from opgen.formula.graph import (
    Graph,
    Level,
    Node,
    drawn_for,
    identity_of,
    is_uniform_draw,
    level_of,
    reachable,
)
from opgen.formula.passes import GraphPass, Passes, split
from opgen.formula.typecheck import NodeError, types_of
from opgen.language import dtypes
from opgen.language.declarations import Function
from opgen.language.dtypes import is_number
from opgen.language.operands import ELEMENT, SCALAR, SIZE, Operand
from opgen.language.symbols import Symbol, type_of
from opgen.runtime import spec
from opgen.schema import Kind, Name


class Tracer(BoundFormula):
    def __init__(
        self, bound: Bound, params: ParamList, groups: tuple[spec.Group, ...], rows: Rows
    ) -> None:
        self.bound, self.params, self.groups, self.rows = bound, params, groups, rows
        self.is_gradient = bound.forward is not None
        self.compute = self._call_written if bound.found else Derived(bound)
        self.graph = Graph(has_rows=rows.axes is not None)
        self.trace_count = 0
        # Traces are keyed by their output expressions, so cases with equal results share a kernel.
        self._traces: dict[Any, Traced] = {}
        # Errors point at the project's own function, or at the entry if it has no such function.
        own = bound.found if bound.found and bound.found.file else None
        self._is_own = own is not None
        self._location = self._last_refusal = own.location if own else bound.entry.location
        passed = names_in(params) if bound.found else bound.arg_names
        table = [
            (choice, self._case_or_refusal(choice))
            for choice in statics.combinations(bound, passed)
        ]
        self.traced = list(self._traces.values())
        if not self.traced:
            reason = f"every call would raise: {table[-1][1]}"
            raise Unbound(self._last_refusal, reason, self._is_own)
        self.result_types = {name: t for case in self.traced for name, t in case.types.items()}
        self.selectors = statics.selectors_of(table)
        self.cases = {tuple(choice[n] for n in self.selectors): case for choice, case in table}

    def trace_again(self, case: Traced, function: Function) -> dict[str, Any]:
        values = self._arguments(case.choice)
        return self._outputs(self._call(function, self.graph, values), values)

    def _call_written(self, graph: Graph, values: Values) -> list[Any]:
        assert self.bound.found is not None
        self.trace_count += 1
        return self._call(self.bound.found.declaration.function, graph, values)

    def _call(self, function: Function, graph: Graph, values: Values) -> list[Any]:
        args = (values[p.text] if isinstance(p, Name) else p.value for p in self.params)
        rewrite, graph.rewrite = graph.rewrite, None
        try:
            # Each function numbers its own draws, so a gradient's nth draw repeats its op's.
            with graph.tracing():
                result = function(*args)
        finally:
            graph.rewrite = rewrite
        graph.name_nodes()
        results = list(result) if isinstance(result, tuple | list) else [result]
        names = self.bound.output_names
        if result is None or len(results) != len(names):
            given = "nothing" if result is None else f"{len(results)} value(s)"
            reason = f"the formula returns {given}, for the output(s) {', '.join(names)}"
            raise Unbound(self._location, reason)
        results = [value.item() if isinstance(value, np.generic) else value for value in results]
        for name, value in zip(names, results, strict=True):
            if not (value is None or isinstance(value, Node) or is_number(value)):
                kind = "a dtype" if isinstance(value, Symbol) else type(value).__name__
                reason = f"the formula returns {kind} for {name}"
                raise Unbound(self._location, reason, self._is_own)
        return results

    def _arguments(self, choice: Mapping[str, Any]) -> dict[str, Any]:
        values = dict(choice)
        for arg in self.bound.entry.signature.args:
            if arg.name not in choice or (arg.is_tensor and choice[arg.name]):
                map = self.rows.maps.get(("input", arg.name), ELEMENT) if arg.is_tensor else SCALAR
                values[arg.name] = self.graph.read(Operand.input(arg.name, map))
        return values

    def _case_or_refusal(self, choice: Mapping[str, Any]) -> Traced | str:
        """Returns `_case`. A formula need not expect an attribute to name a dtype outside `ALL`."""
        try:
            return self._case(choice)
        except Unbound:
            for name, value in choice.items():
                is_unasked = name not in self.bound.choices and isinstance(value, str)
                if is_unasked and value not in dtypes.ALL:
                    return f"{name} cannot be {value}"
            raise

    def _case(self, choice: Mapping[str, Any]) -> Traced | str:
        """Returns the trace for these static values, or the formula's message in refusing them."""
        values = self._arguments(choice)
        try:
            with self.graph.tracing():
                results = self.compute(self.graph, values)
        except Unbound:
            raise
        except (ValueError, NotImplementedError) as error:
            self._last_refusal = diagnose(error, self._location).location
            return str(error) or "the kernel does not implement this"
        except (Exception, SystemExit) as error:
            found = diagnose(error, self._location)
            absent = [name for name in self.bound.tensor_names if values[name] is None]
            when = f" (with {' and '.join(absent)} absent)" if absent else ""
            is_mistake = any(lower.found and lower.found.file for lower in self.bound.chain)
            raise Unbound(found.location, found.message + when, is_mistake) from None
        outputs = self._outputs(results, values)
        identity = tuple((key, identity_of(value)) for key, value in outputs.items())
        if identity not in self._traces:
            per_row, types = self._per_row(outputs), self._check_types(outputs)
            plan = self._plan(outputs, per_row, values)
            self._traces[identity] = Traced(outputs, plan, types, choice)
        return self._traces[identity]

    def _outputs(self, results: list[Any], values: Values) -> dict[str, Any]:
        outputs = {}
        for name, value in zip(self.bound.output_names, results, strict=True):
            if self.bound.forward is not None:
                # An input that is present always gets a gradient, and an absent input never does.
                is_absent = values.get(name.removesuffix("_grad"), True) is None
                value = None if is_absent else 0 if value is None else value
            if is_uniform_draw(value):
                value = drawn_for(value, self.graph.read(Operand.precision(name)).dtype)
            if value is not None:
                outputs[name] = value
        return outputs

    def _per_row(self, outputs: dict[str, Any]) -> list[Operand]:
        names = (name for name, value in outputs.items() if self.is_per_row(name, value))
        per_row = [self.rows.operand("output", name) for name in names]
        for output in per_row:
            if level_of(outputs[output.name]) > max(level_of(output), Level.ROW):
                raise Unbound(
                    self._location,
                    f"{output.name} has one element per row, and its value varies along the row: "
                    "reduce it with m.sum, m.max, m.min, m.prod or m.mean",
                    self._is_own,
                )
        return per_row

    def _plan(self, outputs: Values, per_row: list[Operand], values: Values) -> Passes:
        plan = split({self.rows.operand("output", k): v for k, v in outputs.items()}, per_row)
        for step in plan.passes:
            read = {operand.name for operand in step.reads if operand.role == "input"}
            for name in sorted(self.bound.shape_only & read):
                reason = f"the formula reads {name}, which is in no_need_buffer"
                raise Unbound(self._location, reason)
            if not step.reads:
                node = self._anything_to_read(step, values)
                step.reads[node.operand] = node
        return plan

    def _anything_to_read(self, step: GraphPass, values: Values) -> Node:
        """Returns an operand for a pass that reads none. It needs one to learn its pack's shape."""
        for name in () if step.per_row else reversed(self.bound.tensor_names):
            if name not in self.bound.optional | self.bound.shape_only:
                return values[name]
        return self.graph.read(SIZE)

    def _check_types(self, outputs: dict[str, Any]) -> dict[str, dict[tuple[str, ...], str]]:
        """Checks the graph against the declared dtypes, and returns the value of `Traced.types`."""
        nodes = reachable(outputs.values())
        results: dict[str, dict[tuple[str, ...], str]] = {}
        for combination, inputs in self._input_types():
            try:
                types = types_of(nodes, inputs)
            except NodeError as error:
                origin = error.node.origin
                location = locate(*origin) if origin and self._is_own else self._location
                fix = "take it out of dtypes=, or convert with m.cast"
                fix = fix if self.bound.found else "write this gradient, with its own dtypes="
                raise Unbound(location, f"{error}: {fix}", self._is_own) from None
            for key, value in outputs.items():
                name = type_of(types[value] if isinstance(value, Node) else value)
                results.setdefault(key, {})[combination] = name
        return results

    def _input_types(self) -> Iterator[tuple[tuple[str, ...], dict[str, str]]]:
        attributes = self.bound.entry.signature.attributes
        fixed = {arg.name: "int" if arg.type.kind is Kind.INT else "float" for arg in attributes}
        options = [dict.fromkeys(map(dtypes.computed_as, group.dtypes)) for group in self.groups]
        if promotes_to_float(self.bound):
            promoted = ("float64" if dtypes.kind(t) in "bi" else t for t in options[0])
            options[0] = dict.fromkeys(promoted)
        # One dtype of each kind is enough to find every type error, and keeps the combinations few.
        # UINTS count as a kind, since their sums have another type.
        kinds = (
            {(dtypes.kind(t), t in dtypes.UINTS): t for t in reversed(names)}.values()
            for names in options
        )
        for combination in itertools.islice(itertools.product(*kinds), 256):
            pairs = zip(self.groups, combination, strict=True)
            tensors = {name: type for group, type in pairs for name in group.tensors}
            yield combination, fixed | tensors


def promotes_to_float(bound: Bound) -> bool:
    declaration = bound.found.declaration if bound.found else None
    if bound.forward and getattr(declaration, "dtypes", None) is None:
        return bound.forward.kernel.promotes_to_float
    return getattr(declaration, "promote", None) == "float"
