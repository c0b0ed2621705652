"""Limits that keep any file cheap to read. They are far above what Paddle's files need."""

MAX_FILE_BYTES = 16 * 2**20
# This limits the nesting of YAML collections, and of parentheses and signs in a default.
MAX_DEPTH = 32
# The YAML aliases of one file may expand to at most this many characters in all.
MAX_ALIAS_CHARS = 1_000_000
MAX_VALUE_CHARS = 20_000
MAX_NAME_CHARS = 128
# A list or a mapping inside an entry has at most this many items.
MAX_ITEMS = 256
MAX_ERRORS = 1000
