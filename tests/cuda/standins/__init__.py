"""A machine with two GPUs, made of the PTX emulator. Importing this changes the whole process.

cuda.core and cuda.bindings are the real ones: what is replaced is the driver beneath them.
"""

from standins import fake_cupy, fake_driver, fake_torch

fake_driver.install()
fake_cupy.install()
fake_torch.install()
