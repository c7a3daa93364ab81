"""Calls the tuned matmul on NumPy arrays. Run `make` first."""

import ctypes
from pathlib import Path

import numpy as np
from numpy.ctypeslib import load_library, ndpointer

library = load_library("libmatmul", Path(__file__).parent)
# ctypes then refuses arrays of another type or layout.
matrix = ndpointer(np.float64, ndim=2, flags="C_CONTIGUOUS")
library.matmul.argtypes = [ctypes.c_int, matrix, matrix, matrix]
library.matmul.restype = None

n = 500
a, b = np.random.default_rng(0).random((2, n, n))
c = np.zeros((n, n))
library.matmul(n, a, b, c)
np.testing.assert_allclose(c, a @ b, rtol=1e-12)
print("right")
