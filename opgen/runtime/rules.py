"""The built-in infer-meta rules, under the name by which generated packages import them."""

from opgen.library.rules import *  # noqa: F403
