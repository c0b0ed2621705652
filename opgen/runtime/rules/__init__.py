"""The built-in infer-meta functions, under Paddle's names.

Each takes a `Meta` per tensor, None for an absent one, and returns the same per output. A size
may be -1 for unknown. The caller adds the op's name and its arguments to any error.
"""

from opgen.runtime.rules.pointwise import *  # noqa: F403
