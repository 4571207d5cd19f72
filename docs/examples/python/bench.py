"""Cases for numpy, which run on any host. docs/python.md explains them."""

from typing import Any

import numpy as np


def rms_norm(rows: int, cols: int = 1024) -> Any:
    x = np.random.randn(rows, cols).astype(np.float32)

    def work() -> Any:
        return x / np.sqrt(np.einsum("ij,ij->i", x, x)[:, None] / cols + 1e-6)

    def reference() -> Any:
        wide = x.astype(np.float64)
        return wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + 1e-6)

    return work, reference


def matmul(n: int) -> Any:
    a, b = np.random.randn(2, n, n).astype(np.float32)
    return {"work": lambda: a @ b, "reference": a.astype(np.float64) @ b, "flops": 2 * n**3}
