"""Prints the launches that each device plans for a job."""

from collections.abc import Iterable, Iterator, Sequence

from opgen.language.operands import Operand
from opgen.runtime.cpu.emit import compiler
from opgen.runtime.cpu.emit.staging import Frame, staged
from opgen.runtime.cpu.engine.threads import get_num_threads
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.plan import program
from opgen.runtime.cpu.plan.steps import CpuLaunch, Fill, Repeat, Step
from opgen.runtime.cuda.engine.launch import CudaLaunch
from opgen.runtime.cuda.frame import KEPT, WALKED
from opgen.runtime.cuda.graph import sweeps_of
from opgen.runtime.cuda.plan.program import CudaPlanner
from opgen.runtime.emulator.backend import ARCH
from opgen.runtime.lower.access import Mode
from opgen.runtime.schedule.job import Job

_MODES: dict[Mode, str] = {
    "unit": "contiguous",
    "broadcast": "one element per pack",
    "across": "transposed in tiles",
    "index": "computed",
    "gather": "gathered",
    "immediate": "passed by value",
}


def cpu_plan(job: Job, with_code: bool) -> Iterator[str]:
    planned = program.plan(job)
    yield from _cpu_steps(planned.steps, job, with_code)
    yield f"scratch: {planned.scratch:,} bytes"


def _cpu_steps(steps: Sequence[Step], job: Job, with_code: bool) -> Iterator[str]:
    launches = [step for step in steps if isinstance(step, CpuLaunch)]
    for step in steps:
        if isinstance(step, Fill):
            yield f"clear {step.size:,} bytes of accumulators"
        elif isinstance(step, CpuLaunch):
            number = next(k for k, launch in enumerate(launches, 1) if launch is step)
            yield f"launch {number} of {len(launches)}: {_purpose(step, job)}"
            yield from _indented(_cpu_launch(step, with_code))
        elif isinstance(step, Repeat):
            yield f"for each of {step.turns:,} slabs, which bounds the scratch memory:"
            yield from _indented(_cpu_steps(step.steps, job, with_code))


def _purpose(launch: CpuLaunch, job: Job) -> str:
    if launch.source is not job.source:
        return "combines partial totals" if launch.variant.running else "repeats a short line"
    if launch.variant.is_fused:
        return "all passes on one row at a time, with the totals in registers"
    return "one pass"


def _cpu_launch(launch: CpuLaunch, with_code: bool) -> Iterator[str]:
    blocks, variant = launch.blocks, launch.variant
    loops = [
        f"{axis.size:,}"
        + f" in tiles of {tile:,}" * (1 < tile < axis.size)
        + " along the row" * axis.is_row
        + " by packs" * (axis is blocks.axes[-1])
        for axis, tile in zip(blocks.axes, blocks.tiles, strict=True)
    ]
    if blocks.goes_down:
        loops[-2:] = loops[-1], loops[-2]
    yield f"loops, outermost first: {'; '.join(loop for loop in loops if loop != '1')}"
    yield f"vector width: {blocks.lanes} per pack, in {8 * host().vector_bytes}-bit registers"
    yield f"threads: {min(blocks.tasks, get_num_threads())}, tasks: {blocks.tasks}"
    modes = (access.mode for access in variant.accesses if access.mode != "none")
    yield _operands(zip(launch.placements, modes, strict=True))
    if with_code:
        kernel = staged(launch.source.module, launch.kernel)
        yield from compiler.to_code(kernel, [Frame(variant)], "kernel", "assembly").splitlines()


def cuda_plan(job: Job, with_code: bool) -> Iterator[str]:
    planner = CudaPlanner.of(
        job, max(placement.slot for placement in job.placements.values()) + 1, {}
    )
    for number, launch in enumerate(planner.launches, 1):
        yield f"launch {number} of {len(planner.launches)}"
        yield from _indented(_cuda_launch(launch, with_code))
    yield f"scratch: {sum(planner.temporaries):,} bytes"


def _cuda_launch(launch: CudaLaunch, with_code: bool) -> Iterator[str]:
    variant, team = launch.kernel.variant, launch.kernel.variant.team
    sizes = {KEPT: "across the rows", WALKED: "along the row"}
    outer = WALKED if variant.inner == KEPT else KEPT
    loops = (f"{launch.counts[space]:,} {sizes[space]}" for space in (outer, variant.inner))
    yield f"loops, outermost first: {'; '.join(loops)} by packs"
    yield f"vector width: {variant.lanes} per pack, and {team.packs} packs per thread at a time"
    yield f"grid: {launch.grid[0]:,} blocks of {team.threads} threads, {team.group} to a row"
    sweeps = len(sweeps_of(launch.kernel.stores, team.loops)) if team.loops else 1
    yield f"reads of each row: {sweeps}" + ", which then stays in registers" * (not team.loops)
    yield _operands((use.operand, use.access.mode) for use in variant.uses)
    if with_code:
        yield from launch.kernel.ptx(ARCH).splitlines()


def _operands(modes: Iterable[tuple[Operand, Mode]]) -> str:
    named = (
        (f"the rows' {o.combine}" if o.combine else o.name, mode)
        for o, mode in modes
        if o.role != "precision"
    )
    described = (f"{name} ({_MODES.get(mode, mode)})" for name, mode in named)
    return f"operands: {', '.join(described)}"


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
