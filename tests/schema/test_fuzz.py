import random
import re

import pytest

PIECES = [
    *"()[]{},=:\"'\\#&*!|>-?@./\n\t\r\0é\u2028",
    *("", "  ", "->", "::", "<<", "- ", "---\n", "&a ", "*a", "<< : *a", "null", "\\x", "1e999"),
    *("Tensor[]", "Scalar(int)", "DataType::", "op", "gate", "gate_grad", "backward", "invoke"),
]


def mutate(text, rng):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(tokens))
        end = start + rng.choice([0, 1, 1, 1, 2, 8])
        tokens[start:end] = [rng.choice(rng.choice([PIECES, tokens]))]
    return "".join(tokens)


@pytest.mark.parametrize("seed", range(4))
def test_damage_gives_only_diagnostics(read, gate, seed):
    rng = random.Random(seed)
    for _ in range(200):
        text = mutate(gate, rng)
        schema = read(text)
        for found in schema.diagnostics:
            assert found.message.isprintable(), text
            assert 1 <= found.location.line <= len(text.splitlines()) + 1, text
            assert found.location.column >= 1, text
        if not schema.errors:
            assert len(schema.entries) == schema.op_count + schema.backward_count, text
        for name, entry in schema.entries.items():
            names = [name, *(arg.name for arg in entry.signature.args)]
            assert all(name.isascii() and name.isidentifier() for name in names), text
            assert all(arg.type.spelling != "?" for arg in entry.signature.args), text
