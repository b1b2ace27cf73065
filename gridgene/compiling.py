"""How loops are compiled. Machine code is cached on disk, so only the first run after an install waits."""

from numba import njit

# Division by zero gives inf or NaN as in NumPy; a check for it would stop loops from vectorising.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_FUSED = {"contract"}

kernel = njit(cache=True, nogil=True, fastmath=_FUSED, **_OPTIONS)
"""For a function that Python calls."""
finite_kernel = njit(cache=True, nogil=True, fastmath=True, **_OPTIONS)
"""The same, where no number is NaN or infinite, and sums may be taken in any order."""
subroutine = njit(fastmath=_FUSED | {"reassoc"}, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
"""For one that only kernels call. A kernel's cache notices changes in its own file alone."""
