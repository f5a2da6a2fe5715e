"""What a model makes of one text."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Flags = NDArray[np.bool_]

# With components that are multiples of 1/2048, a dot product of unit vectors is exact in float32. So a cosine
# does not depend on where BLAS finds the row, equal texts tie exactly, and a component fits in two bytes.
STEPS = 2048


@dataclass(frozen=True)
class Embedding:
    """A unit vector for the text and, where the model gives them, a row of sign bits for each token."""

    vector: Floats
    signs: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    starts: tuple[int, ...] = ()
    """Where each token starts in the text."""

    @classmethod
    def of(cls, direction: ArrayLike) -> Self:
        """The embedding of a model that gives nothing for tokens."""
        return cls(unit(direction))


def unit(direction: ArrayLike) -> Floats:
    """A vector of length one, rounded to `STEPS`."""
    vector = np.asarray(direction, np.float32)
    scaled: Floats = np.rint(vector * np.float32(STEPS / (np.linalg.norm(vector) or 1)))
    return scaled / np.float32(STEPS)


def pack(vectors: Floats) -> bytes:
    """Vectors as they are kept on disk, without loss."""
    steps = np.empty(vectors.shape, "<i2")
    np.multiply(vectors, STEPS, out=steps, casting="unsafe")
    return steps.tobytes()


def unpack(data: bytes, out: Floats | None = None) -> Floats:
    """The components that `pack` was given, in one row."""
    components: Floats = np.multiply(np.frombuffer(data, "<i2"), np.float32(1 / STEPS), out=out)
    return components
