"""Conjugate gradients over sparse rows."""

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
    """Solve (diag(ridge) + rows.T @ diag(weights) @ rows) x = b, to within `forcing` of b.

    `vectors` holds x, which starts as zeros; b, which becomes the residual; and three lines of
    scratch space. The preconditioner is the diagonal. Returns the iterations taken.
    """
    x, residual, search, product, inverse = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
    )
    for j in range(len(x)):
        inverse[j] = ridge[j]
    for i in range(len(weights)):
        for entry in range(starts[i], starts[i + 1]):
            inverse[features[entry]] += weights[i] * values[entry] ** 2
    size = 0.0
    for j in range(len(x)):
        inverse[j] = 1 / inverse[j]
        search[j] = inverse[j] * residual[j]
        product[j] = ridge[j] * search[j]
        size += residual[j] * search[j]
    goal = forcing**2 * size
    for done in range(iterations):
        if not size > goal:
            return done
        for i in range(len(weights)):
            total = 0.0
            for entry in range(starts[i], starts[i + 1]):
                total += values[entry] * search[features[entry]]
            total *= weights[i]
            for entry in range(starts[i], starts[i + 1]):
                product[features[entry]] += total * values[entry]
        curvature = 0.0
        for j in range(len(x)):
            curvature += search[j] * product[j]
        length, last, size = size / curvature, size, np.float64(0)
        for j in range(len(x)):
            x[j] += length * search[j]
            residual[j] -= length * product[j]
            size += inverse[j] * residual[j] ** 2
        for j in range(len(x)):
            search[j] = inverse[j] * residual[j] + size / last * search[j]
            product[j] = ridge[j] * search[j]
    return iterations
