"""Runs blocks one after another, and within each, threads in turn until they must wait.

The routines that run threads return a pointer to the thread that faulted, or null.
"""

from opgen.runtime.emulator.ptx.abi import WARP_SIZE, LaunchState, Record, State, Thread
from opgen.runtime.emulator.ptx.ir import FunctionBody, SsaValue, Unit

RUN_GRID = "run_grid"

_UNDEFINED = 0xFFFFFFFF  # A shuffle reads this from a lane outside its mask. As a float, it is NaN.


def define(unit: Unit) -> None:
    _define_run_grid(unit.define("ptr", RUN_GRID, "ptr"))
    _define_run_block(unit.define("ptr", "run_block", "ptr"))
    _define_run_warp(unit.define("ptr", "run_warp", "ptr", "i64"))
    _define_exchange(unit.define("i1", "exchange", "ptr", "i64", "ptr"))


def _define_run_grid(code: FunctionBody) -> None:
    launch = Record(LaunchState, code.arguments[0])
    with code.loop(launch["thread_count"]) as index:
        thread = _thread(launch, index)
        thread["laneid"] = index % WARP_SIZE
        _set_coordinates(thread, "tid", index, launch["ntid_x"], launch["ntid_y"])
    with code.loop(launch["block_count"]) as index:
        block = code.variable(index)
        with code.when(launch["blocks"].test("ne", 0)):
            block.store(launch["blocks"].offset(index * 8).load("i64"))
        _set_coordinates(launch, "ctaid", block.load("i64"), launch["nctaid_x"], launch["nctaid_y"])
        _pass_on_fault(code.call("ptr", "run_block", launch.pointer))
    code.leave(0)


def _define_run_block(code: FunctionBody) -> None:
    launch = Record(LaunchState, code.arguments[0])
    count, leader = launch["thread_count"], Record(Thread, launch["frames"])
    launch["first_epoch"] = launch["epoch"] + 1
    with code.forever():
        launch["epoch"] += 1
        with code.loop(count) as index:
            _thread(launch, index)["state"] = State.READY
        with code.loop((count + (WARP_SIZE - 1)) // WARP_SIZE) as warp:
            _pass_on_fault(code.call("ptr", "run_warp", launch.pointer, warp * WARP_SIZE))
        # Every thread is now at a barrier, or has exited and so is back at site 0.
        has_exited = leader["state"].test("eq", State.EXITED)
        with code.loop(count) as index:
            thread = _thread(launch, index)
            with code.when(thread["site"].test("ne", leader["site"])):
                waiting = Record(Thread, thread.pointer.where(has_exited, leader.pointer))
                waiting["state"] = State.DIVERGED_BARRIER
                code.leave(waiting.pointer)
        with code.when(has_exited):
            code.leave(0)


def _define_run_warp(code: FunctionBody) -> None:
    """Runs the warp that starts at a given thread until all of it is at a barrier or has exited."""
    launch, first = Record(LaunchState, code.arguments[0]), code.arguments[1]
    with code.forever():
        with code.loop(WARP_SIZE) as lane:
            thread = _thread(launch, first + lane)
            with code.when(thread["state"].test("eq", State.READY)):
                code.emit(f"call void {launch['resume'].name}({launch.pointer}, {thread.pointer})")
                with code.when(thread["state"].test("uge", State.TRAPPED)):
                    code.leave(thread.pointer)
        waiting = code.variable(code.constant("ptr", 0))
        has_moved = code.variable(code.constant("i1", False))
        with code.loop(WARP_SIZE) as lane:
            thread = _thread(launch, first + lane)
            with code.when(thread["state"].test("eq", State.AT_SHUFFLE)):
                exchanged = code.call("i1", "exchange", launch.pointer, first, thread.pointer)
                has_moved.store(has_moved.load("i1") | exchanged)
                waiting.store(thread.pointer)
        with code.when(~has_moved.load("i1")):
            stuck = Record(Thread, waiting.load("ptr"))
            with code.when(stuck.pointer.test("ne", 0)):
                stuck["state"] = State.DIVERGED_SHUFFLE
            code.leave(stuck.pointer)


def _define_exchange(code: FunctionBody) -> None:
    """Completes a thread's shuffle, if every lane in its mask waits with the same mode and mask."""
    launch, first = Record(LaunchState, code.arguments[0]), code.arguments[1]
    thread = Record(Thread, code.arguments[2])
    mask = thread["mask"]

    def is_member(lane: SsaValue) -> SsaValue:
        return (mask >> lane).resize(1)

    with code.when(~is_member(thread["laneid"])):
        code.leave(False)
    with code.loop(WARP_SIZE) as lane, code.when(is_member(lane)):
        other = _thread(launch, first + lane)
        agrees = other["mask"].test("eq", mask) & other["mode"].test("eq", thread["mode"])
        with code.when(~(other["state"].test("eq", State.AT_SHUFFLE) & agrees)):
            code.leave(False)
    with code.loop(WARP_SIZE) as lane, code.when(is_member(lane)):
        other = _thread(launch, first + lane)
        offered = _thread(launch, first + other["source"])["offered"]
        other["received"] = offered.where(is_member(other["source"]), _UNDEFINED)
        other["state"] = State.READY
    code.leave(True)


def _thread(launch: Record, index: SsaValue) -> Record:
    return Record(Thread, launch["frames"].offset(index * launch["frame_size"]))


def _set_coordinates(
    record: Record, name: str, index: SsaValue, width: SsaValue, height: SsaValue
) -> None:
    record[f"{name}_x"] = index % width
    record[f"{name}_y"] = index // width % height
    record[f"{name}_z"] = index // width // height


def _pass_on_fault(thread: SsaValue) -> None:
    with thread.code.when(thread.test("ne", 0)):
        thread.code.leave(thread)
