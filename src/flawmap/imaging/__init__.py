"""Pure array functions, one stage a file."""

import numpy as np

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise it would hand each
# image's planes back to the system and fault them in again, which makes `segment` 10% to 30% slower.
# The block is never touched, so it takes no memory.
np.empty(31 << 20, np.uint8)
