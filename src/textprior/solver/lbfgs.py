"""L-BFGS over several arrays of parameters at once."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from textprior.runtime.budget import Budget

Arrays = Sequence[np.ndarray]


def lbfgs(
    cost: Callable[[Arrays], tuple[float, Arrays]], start: Arrays, steps: int, budget: Budget
) -> Arrays:
    """Minimise `cost`, a summed loss and its gradients, until a step gains next to nothing."""
    edges = np.cumsum([part.size for part in start])[:-1]

    def unpack(flat: np.ndarray) -> Arrays:
        parts = np.split(flat.astype(np.float32), edges)
        return [part.reshape(like.shape) for part, like in zip(parts, start, strict=True)]

    def flat_cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradients = cost(unpack(flat))
        return value, np.concatenate([part.ravel() for part in gradients], dtype=np.float64)

    def stop_when_out_of_time(_: np.ndarray) -> None:
        if budget.expired:
            raise StopIteration

    found = minimize(
        flat_cost,
        np.concatenate([part.ravel() for part in start]),
        jac=True,
        method="L-BFGS-B",
        callback=stop_when_out_of_time,
        options={"maxiter": steps, "ftol": 4e-6},
    )
    return unpack(found.x)
