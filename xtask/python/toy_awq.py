"""Makes random 4-bit matrices, packed as AWQ packs them."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

# Which of a word's eight weights each nibble holds, from the lowest.
ORDERS = {"gemm": [0, 2, 4, 6, 1, 3, 5, 7], "gemv": list(range(8))}


def pack(numbers: NDArray[Any], version: str) -> torch.Tensor:
    """Put each eight adjacent numbers of a row in a word."""
    nibbles = numbers.reshape(len(numbers), -1, 8)[..., ORDERS[version]].astype(np.uint32)
    words = (nibbles << np.arange(0, 32, 4, dtype=np.uint32)).sum(-1, dtype=np.uint32)
    return torch.from_numpy(np.ascontiguousarray(words).view(np.int32))


def draw(
    generator: np.random.Generator, shape: tuple[int, ...], version: str, group: int
) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    """Return a matrix of that shape, and the tensors that AWQ stores for it."""
    rows, columns = shape
    groups = (rows, columns // group)
    quants, zeros = generator.integers(0, 16, shape), generator.integers(6, 10, groups)
    scales = (generator.uniform(0.1, 0.3, groups) / columns**0.5).astype(np.float16)
    values = (quants - zeros.repeat(group, 1)) * scales.repeat(group, 1).astype(np.float32)
    if version == "gemm":
        quants, zeros, scales = quants.T, zeros.T, scales.T
    else:
        padding = [(0, 0), (0, -groups[1] % (8 * max(128 // group, 1)))]
        zeros, scales = np.pad(zeros, padding), np.pad(scales, padding)
    stored = {"qweight": pack(quants, version), "qzeros": pack(zeros, version)}
    stored["scales"] = torch.from_numpy(np.ascontiguousarray(scales))
    return torch.from_numpy(values).float(), stored
