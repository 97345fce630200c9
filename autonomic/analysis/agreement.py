"""Error rates from agreement alone (Platanios, Blum and Mitchell 2014; Moraes 2016, section 4.7).

Voters agree when all are right or all are wrong, so for two of them a = 1 - e1 - e2 + 2 e12, and
likewise for larger sets. The unknowns here are the chances of each pattern of errors, of which
every such e is a sum. The equations leave room, so a QP picks the solution whose errors are most
nearly independent, and each rate is minimised and maximised for its bounds.

Voters that share their mistakes look better than they are, so this is never shown as accuracy.
"""

import threading
from functools import cache
from itertools import combinations, product

import cvxpy as cp
import numpy as np

from knowledge.language.corpus import Floats, Mask
from knowledge.records import Estimate

ROUNDS = 5
_solving = threading.Lock()


def error_rates(votes: Mask) -> list[Estimate] | None:
    """For a matrix of items by voters: each voter's error, with its optimistic and pessimistic
    bound. Voters are taken to be no worse than chance. None if the solver fails.
    """
    with _solving:
        try:
            return _programs(votes.shape[1]).solve(votes)
        except cp.SolverError:
            return None


class _Programs:
    """Stated once with parameters, since to compile them takes far longer than to solve them."""

    def __init__(self, size: int) -> None:
        voters = range(size)
        self._wrong = wrong = np.array(list(product([0, 1], repeat=size)), float)
        self._groups = [
            list(group) for n in range(2, size + 1) for group in combinations(voters, n)
        ]
        self._chances = chances = cp.Variable(len(wrong), nonneg=True)
        self._agreements = cp.Parameter(len(self._groups))
        errors = wrong.T @ chances
        alike = np.array([np.ptp(wrong[:, group], axis=1) == 0 for group in self._groups], float)
        rules = [cp.sum(chances) == 1, errors <= 0.5, alike @ chances == self._agreements]

        self._direction = cp.Parameter(size)
        self._bound = cp.Problem(cp.Minimize(self._direction @ errors), rules)
        # Independence asks that e12 = e1 e2, which is not convex, so it is linearised in rounds.
        self._guess, self._products = cp.Parameter(size), cp.Parameter((size, size))
        dependence = [
            (wrong[:, i] * wrong[:, j]) @ chances
            - self._guess[i] * errors[j]
            - self._guess[j] * errors[i]
            + self._products[i, j]
            for i, j in combinations(voters, 2)
        ]
        self._nearest = cp.Problem(cp.Minimize(cp.sum_squares(cp.hstack(dependence))), rules)

    def solve(self, votes: Mask) -> list[Estimate]:
        size = votes.shape[1]
        agreed = [votes[:, group].all(1) | ~votes[:, group].any(1) for group in self._groups]
        self._agreements.value = np.mean(agreed, axis=1)
        ends = []
        for sign, voter in product((1, -1), range(size)):
            self._direction.value = sign * np.eye(size)[voter]
            ends.append(self._errors(self._bound)[voter])
        lows, highs = np.reshape(ends, (2, -1))
        best = lows
        for _ in range(ROUNDS):
            self._guess.value, self._products.value = best, np.outer(best, best)
            best = self._errors(self._nearest)
        return [Estimate(*map(float, figures)) for figures in zip(best, lows, highs, strict=True)]

    def _errors(self, problem: cp.Problem) -> Floats:
        problem.solve(solver=cp.CLARABEL, warm_start=False)  # no topic's result leans on another's
        if self._chances.value is None:
            raise cp.SolverError(problem.status)
        return np.asarray(np.clip(self._wrong.T @ self._chances.value, 0, 0.5))


_programs = cache(_Programs)
