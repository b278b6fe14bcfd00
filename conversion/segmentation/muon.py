"""Muon: momentum made orthogonal, so that every direction of a kernel learns
equally fast. Keras's own leaves convolutions to AdamW."""

import math
from collections.abc import Sequence
from typing import Any

from atlaspress.conversion.segmentation.framework import tf

_MOMENTUM = 0.95
_STEP = 0.2  # the root mean square of a step at a rate of one, which is about AdamW's
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.775, 2.0315), 4


class Muon:
    """The optimiser of some convolutions' kernels."""

    def __init__(self, kernels: Sequence[Any], weight_decay: float) -> None:
        self.kernels, self._weight_decay = kernels, weight_decay
        self.variables = [tf.Variable(tf.zeros(kernel.shape)) for kernel in kernels]

    def apply(self, gradients: Sequence[Any], rate: Any) -> None:
        for kernel, momentum, gradient in zip(self.kernels, self.variables, gradients, strict=True):
            ahead = gradient + _MOMENTUM * momentum.assign(_MOMENTUM * momentum + gradient)
            inputs = math.prod(kernel.shape[:-1])
            direction = tf.reshape(orthogonal(tf.reshape(ahead, (inputs, -1))), kernel.shape)
            step = _STEP * math.sqrt(inputs) * direction + self._weight_decay * kernel
            kernel.assign_sub(rate * step)


def orthogonal(matrix: Any) -> Any:
    """A tall matrix with its singular values brought near one, by Newton–Schulz iteration."""
    a, b, c = _POLYNOMIAL
    matrix /= tf.norm(matrix) + 1e-12
    for _ in range(_ITERATIONS):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix = a * matrix + matrix @ (b * gram + c * gram @ gram)
    return matrix
