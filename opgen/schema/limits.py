"""Bounds on the input, far above what Paddle's files need, that keep any file cheap to read."""

MAX_FILE_BYTES = 16 * 2**20
# Levels of YAML collections, and of parentheses and signs in a default.
MAX_DEPTH = 32
# Characters that the aliases of one file may stand for, in all.
MAX_ALIAS_CHARS = 1_000_000
MAX_VALUE_CHARS = 20_000
MAX_NAME_CHARS = 128
# Items in any one list or mapping inside an entry.
MAX_ITEMS = 256
MAX_ERRORS = 1000
