"""Scores in, labels out. For each bag, `solve` maximises

    sum_i scores[i, z_i]  +  sum_r bonus[r] * [some z_i = r]

The kernels allocate nothing, so Numba compiles one source for the CPU and for CUDA.
"""

from dsie_torch.inference.api import Solution, solve
from dsie_torch.settings import Search

__all__ = ["Search", "Solution", "solve"]
