"""Keeps templates in the cache as Python bytecode, since compiling them is slow."""

import hashlib

import jinja2
from jinja2.bccache import Bucket

from opgen.runtime import store


class CompiledTemplates(jinja2.BytecodeCache):
    """Jinja's bytecode cache, in opgen's cache folder.

    `syntax` holds the Jinja options that affect the bytecode. Jinja itself refuses bytecode from
    another version of Python.
    """

    def __init__(self, syntax: object) -> None:
        self._syntax = syntax

    def load_bytecode(self, bucket: Bucket) -> None:
        if code := store.read(self._key(bucket)):
            bucket.bytecode_from_string(code)

    def dump_bytecode(self, bucket: Bucket) -> None:
        store.write(self._key(bucket), bucket.bytecode_to_string())

    def _key(self, bucket: Bucket) -> str:
        everything = repr((jinja2.__version__, self._syntax, bucket.key, bucket.checksum))
        return store.TEMPLATE + hashlib.sha256(everything.encode()).hexdigest()[:40]
