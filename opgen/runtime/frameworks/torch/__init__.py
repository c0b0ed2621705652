"""Generated ops in PyTorch. Calling one on a tensor needs nothing from here."""

from opgen.runtime.frameworks.torch.library import operator_of, register

__all__ = ["operator_of", "register"]
