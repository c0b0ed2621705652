"""Generated ops on Paddle's tensors, with Paddle's autograd."""

from opgen.runtime.call import registry

registry.add_framework("paddle", f"{__name__}.backend:Paddle")
