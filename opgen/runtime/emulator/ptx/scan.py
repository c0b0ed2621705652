"""Cuts PTX text into statements, nested as its braces are."""

import re
from dataclasses import dataclass, field

from opgen.runtime.emulator.ptx.errors import StatementText, UnsupportedInstruction

IDENTIFIER = r"[A-Za-z_$%][\w$]*"

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_STATEMENT = re.compile(
    rf"""\s*(?:
        (?P<debug>   \.(?:loc|file)\b[^\n]* | \.section\s+\.debug_\w+\s*\{{[^}}]*\}} )
      | (?P<open>    \{{ )
      | (?P<close>   \}} )
      | (?P<plain>   \.(?:version|target|address_size)\b[^\n]*
                   | (?:\.\w+\s+)?\.(?:entry|func)\b[^{{;]*;?
                   | {IDENTIFIER}\s*:
                   | [^;\s][^;]*; )
      | (?P<stray>   \S[^\n]* )
    )""",
    re.VERBOSE,
)


@dataclass
class Braces:
    """The statements between a pair of braces. Each keeps its closing `;` or `:`."""

    opening: StatementText
    items: list["StatementText | Braces"] = field(default_factory=list)


def scan(ptx: str) -> Braces:
    """Returns the whole module as one block, without comments and debug information."""
    text = _COMMENT.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), ptx)
    open_blocks = [Braces(StatementText(1, ptx.partition("\n")[0]))]
    line, position = 1, 0
    for match in _STATEMENT.finditer(text.rstrip()):
        kind = match.lastgroup or ""
        line += text.count("\n", position, match.start(kind))
        position = match.start(kind)
        source = StatementText(line, " ".join(match[kind].split()))
        if kind == "plain":
            open_blocks[-1].items.append(source)
        elif kind == "open":
            open_blocks.append(Braces(source))
            open_blocks[-2].items.append(open_blocks[-1])
        elif kind == "close" and len(open_blocks) > 1:
            open_blocks.pop()
        elif kind != "debug":
            raise UnsupportedInstruction("malformed statement", source)
    if len(open_blocks) > 1:
        raise UnsupportedInstruction("unclosed brace", open_blocks[-1].opening)
    return open_blocks[0]
