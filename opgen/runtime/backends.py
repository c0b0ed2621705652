"""The back ends by name. Importing the package of a built-in one registers it."""

from opgen.runtime import cpu, cuda, emulator  # noqa: F401
from opgen.runtime.call.registry import GROUP, BackendError, framework, get, names, owner, owner_of
from opgen.runtime.frameworks import dask, paddle, torch  # noqa: F401

__all__ = ["GROUP", "BackendError", "framework", "get", "names", "owner", "owner_of"]
