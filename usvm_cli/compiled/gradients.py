"""The conjugate gradient method, for Newton systems that are built from sparse rows."""

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.compiled.jit import summing_jit


@summing_jit
def conjugate_gradients(
    starts: Ints,
    features: Ints,
    values: Floats,
    weights: Floats,
    ridge: Floats,
    vectors: Floats,
    forcing: float,
    iterations: int,
) -> int:
    """Solve (diag(ridge) + X.T @ diag(weights) @ X) x = b, and return the iterations taken.

    X is the CSR matrix given by `starts`, `features` and `values`. The method is preconditioned
    by the system's diagonal. It stops when the residual has fallen to the fraction `forcing` of
    b, both measured in the preconditioner's norm, or after `iterations` iterations.

    `vectors` has five rows, which change in place: x, which must start as zeros; b, which becomes
    the residual; and three rows of scratch space.
    """
    x, residual, direction, product, inverse_diagonal = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
    )
    for j in range(len(x)):
        inverse_diagonal[j] = ridge[j]
    for i in range(len(weights)):
        for entry in range(starts[i], starts[i + 1]):
            inverse_diagonal[features[entry]] += weights[i] * values[entry] ** 2
    # This is the squared norm of the residual, weighted by the preconditioner.
    residual_norm = 0.0
    for j in range(len(x)):
        inverse_diagonal[j] = 1 / inverse_diagonal[j]
        direction[j] = inverse_diagonal[j] * residual[j]
        product[j] = ridge[j] * direction[j]
        residual_norm += residual[j] * direction[j]
    goal = forcing**2 * residual_norm
    for iteration in range(iterations):
        if not residual_norm > goal:
            return iteration
        # `product` holds the ridge's part of matrix @ direction. Add the part of each row of X.
        for i in range(len(weights)):
            row_product = 0.0
            for entry in range(starts[i], starts[i + 1]):
                row_product += values[entry] * direction[features[entry]]
            row_product *= weights[i]
            for entry in range(starts[i], starts[i + 1]):
                product[features[entry]] += row_product * values[entry]
        curvature = 0.0
        for j in range(len(x)):
            curvature += direction[j] * product[j]
        step, last_norm, residual_norm = residual_norm / curvature, residual_norm, np.float64(0)
        for j in range(len(x)):
            x[j] += step * direction[j]
            residual[j] -= step * product[j]
            residual_norm += inverse_diagonal[j] * residual[j] ** 2
        for j in range(len(x)):
            direction[j] = (
                inverse_diagonal[j] * residual[j] + residual_norm / last_norm * direction[j]
            )
            product[j] = ridge[j] * direction[j]
    return iterations
