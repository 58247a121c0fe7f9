"""Pure array functions, one stage a file."""

import numpy as np

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise it would hand each
# image's planes back to the system, and spend much of the time faulting them in again.
np.empty(31 << 20, np.uint8)
