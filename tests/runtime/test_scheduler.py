"""The stages that the scheduler offers to a planner which refuses some of them."""

import numpy as np
import pytest

import opgen_ops as ops
from opgen.runtime.call.resolve import infer
from opgen.runtime.schedule.builder import JobBuilder
from opgen.runtime.schedule.job import Storage
from opgen.runtime.schedule.scheduler import schedule

X, ROW, COLUMN = np.ones((4, 6)), np.ones(4), np.ones(6)
NORM_GRAD = "layer_norm_grad", (X, COLUMN, COLUMN, ROW, ROW, X, 1e-5, 1)


class Recorder:
    def __init__(self, accepts):
        self.accepts, self.stages, self.placed = accepts, [], 0

    def place(self, total):
        self.placed += 1
        return total

    def add(self, job, stage):
        if is_taken := self.accepts(job, stage):
            self.stages.append([operand.combine or operand.name for operand in stage.writes])
        return is_taken


def scheduled(name, args, accepts):
    op = ops._specs.package.ops[name]
    builder = JobBuilder(infer(op, args), args, lambda x: Storage(x.strides))
    job, _ = builder.build(None, [None] * len(op.outputs))
    schedule(job, recorder := Recorder(accepts))
    return recorder.stages, recorder.placed


def no_sums_when_fused(job, stage):
    outputs = (operand for operand in stage.writes if not operand.combine)
    return not (stage.is_fused and any(map(job.summed_axes, outputs)))


@pytest.mark.parametrize(
    ("call", "accepts", "stages", "placed"),
    [
        (("softmax", (X, -1)), lambda *_: True, [["out"]], 0),
        (("softmax", (X, -1)), lambda _, s: not s.is_fused, [["max"], ["sum"], ["out"]], 2),
        (NORM_GRAD, lambda *_: True, [["x_grad", "scale_grad", "bias_grad"]], 0),
        (NORM_GRAD, no_sums_when_fused, [["sum", "sum"], ["scale_grad", "bias_grad", "x_grad"]], 2),
        (
            ("multiply_grad", (X[:, :1], COLUMN, X, -1)),
            lambda _, stage: len(stage.writes) == 1,
            [["x_grad"], ["y_grad"]],
            0,
        ),
    ],
)
def test_stages(call, accepts, stages, placed):
    assert scheduled(*call, accepts) == (stages, placed)
