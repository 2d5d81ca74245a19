"""The small least-squares problems inside the estimators' kernels."""

import numpy as np

from gambid_cli.core.jit import kernel


@kernel
def solve_bounded(normal: np.ndarray, target: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Solve normal equations, holding at its bound any unknown that would fall below it or that nothing determines."""
    size = len(target)
    held = np.zeros(size, np.bool_)
    system, solution = np.zeros((size, size + 1)), np.zeros(size)
    for _ in range(size + 1):
        for i in range(size):
            held[i] |= not normal[i, i] > 0
            for j in range(size):
                system[i, j] = 1.0 * (i == j) if held[i] else normal[i, j] * (1 + 1e-9 * (i == j))
            system[i, size] = lowest[i] if held[i] else target[i]
        for i in range(size):
            for j in range(size):
                factor = system[j, i] / system[i, i] if j != i else 0.0
                for k in range(size + 1):
                    system[j, k] -= factor * system[i, k]
        worst, depth = -1, 0.0
        for i in range(size):
            solution[i] = lowest[i] if held[i] else system[i, size] / system[i, i]
            if (lowest[i] - solution[i]) * np.sqrt(normal[i, i]) > depth:
                worst, depth = i, (lowest[i] - solution[i]) * np.sqrt(normal[i, i])
        if worst < 0:
            break
        held[worst] = True
    return solution
