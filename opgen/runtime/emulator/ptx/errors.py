"""The errors from translating or running PTX. Each names the line of PTX that caused it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

Index = tuple[int, int, int]


class StatementText(NamedTuple):
    """A PTX statement and the line it starts on, counted from 1."""

    line: int
    text: str

    def __str__(self) -> str:
        return f"PTX line {self.line}: {self.text}"


class UnsupportedInstruction(Exception):
    """The PTX has something whose meaning the emulator does not know."""

    def __init__(self, reason: str, source: StatementText) -> None:
        super().__init__(reason, source)
        self.reason = reason
        self.line, self.text = source

    def __str__(self) -> str:
        return f"{self.reason} at {StatementText(self.line, self.text)}"


class Fault(Exception):
    """A thread did something that is an error or undefined on a device.

    `address` is None unless the fault is a memory access. A shared, local or constant address is
    given as the kernel sees it in that state space.
    """

    def __init__(
        self, reason: str, source: StatementText, block: Index, thread: Index, address: int | None
    ) -> None:
        super().__init__(reason, source, block, thread, address)
        self.reason = reason
        self.line, self.text = source
        self.block = block
        self.thread = thread
        self.address = address

    def __str__(self) -> str:
        address = "" if self.address is None else f" (address {self.address:#x})"
        where = f"block {self.block}, thread {self.thread}, {StatementText(self.line, self.text)}"
        return f"{self.reason}{address} in {where}"


class Refusal(Exception):
    """Carries a reason from code that does not know the line. `blaming` adds the line to it."""


@contextmanager
def blaming(source: StatementText) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise UnsupportedInstruction(str(refusal), source) from None
