"""Error rates from agreement alone (Platanios, Blum and Mitchell 2014; Moraes 2016, section 4.7).

Voters agree when all are right or all are wrong, so for two of them a = 1 - e1 - e2 + 2 e12, and
likewise for larger sets. The unknowns here are the chances of each pattern of errors, of which
every such e is a sum. The equations leave room, so a QP picks the solution whose errors are most
nearly independent, and each rate is minimised and maximised for its bounds.

Voters that share their mistakes look better than they are, so this is never shown as accuracy.
"""

from itertools import combinations, product

import cvxpy as cp
import numpy as np

from knowledge.corpus import Floats, Mask
from knowledge.records import Estimate

ROUNDS = 5


def error_rates(votes: Mask) -> list[Estimate] | None:
    """For a matrix of items by voters: each voter's error, with its optimistic and pessimistic
    bound. Voters are taken to be no worse than chance. None if the solver fails.
    """
    voters = range(votes.shape[1])
    wrong = np.array(list(product([0, 1], repeat=len(voters))), float)
    chances = cp.Variable(len(wrong), nonneg=True)
    errors = wrong.T @ chances
    rules = [cp.sum(chances) == 1, errors <= 0.5]
    for size in range(2, len(voters) + 1):
        for group in map(list, combinations(voters, size)):
            alike = np.ptp(wrong[:, group], axis=1) == 0
            rules.append(
                alike @ chances == np.mean(votes[:, group].all(1) | ~votes[:, group].any(1))
            )

    direction = cp.Parameter(len(voters))
    bound = cp.Problem(cp.Minimize(direction @ errors), rules)
    # Independence asks that e12 = e1 e2, which is not convex, so it is linearised in rounds.
    guess, products = cp.Parameter(len(voters)), cp.Parameter((len(voters), len(voters)))
    dependence = [
        (wrong[:, i] * wrong[:, j]) @ chances
        - guess[i] * errors[j]
        - guess[j] * errors[i]
        + products[i, j]
        for i, j in combinations(voters, 2)
    ]
    nearest = cp.Problem(cp.Minimize(cp.sum_squares(cp.hstack(dependence))), rules)

    def solved(problem: cp.Problem) -> Floats:
        problem.solve(solver=cp.CLARABEL)
        if chances.value is None:
            raise cp.SolverError(problem.status)
        return np.asarray(np.clip(wrong.T @ chances.value, 0, 0.5))

    try:
        ends = []
        for sign, voter in product((1, -1), voters):
            direction.value = sign * np.eye(len(voters))[voter]
            ends.append(solved(bound)[voter])
        best = np.array(ends[: len(voters)])
        for _ in range(ROUNDS):
            guess.value, products.value = best, np.outer(best, best)
            best = solved(nearest)
    except cp.SolverError:
        return None
    lows, highs = np.reshape(ends, (2, -1))
    return [Estimate(*map(float, figures)) for figures in zip(best, lows, highs, strict=True)]
