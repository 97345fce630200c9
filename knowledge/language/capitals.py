"""Which words are names, as far as people's capitals show it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from knowledge.language.text import fold

# Only inside a sentence does a capital say anything.
_CAPITALISED = regex.compile(r"(?<=[\p{L}\p{N},] #?)\p{Lu}\p{Ll}\p{L}*")
_SMALL = regex.compile(r"(?<= )\p{Ll}+")
# With no capitals to go by, as in most scripts, a word that no list has is likelier a name.
IF_LISTED, IF_UNLISTED = 0.25, 0.6


class Capitals:
    def __init__(self) -> None:
        self._capitalised: Counter[str] = Counter()
        self._small: Counter[str] = Counter()

    def read(self, texts: Sequence[str]) -> None:
        capitalised, small = [], []
        for text in texts:
            large, plain = _CAPITALISED.findall(text), _SMALL.findall(text)
            # Some people use no capitals at all, and a headline may capitalise every word.
            if len(plain) > len(large) and not text.removeprefix("RT ").islower():
                capitalised += large
                small += plain
        self._capitalised.update(fold(" ".join(capitalised)).split())
        self._small.update(fold(" ".join(small)).split())

    def shares(self, columns: dict[str, int], unlisted: NDArray[np.bool_]) -> NDArray[np.float64]:
        """For each word, about the share of its uses that have a capital."""
        uses = np.zeros((2, len(columns) + 1))
        for row, counted in zip(uses, (self._capitalised, self._small), strict=True):
            row[[columns.get(word, -1) for word in counted]] = list(counted.values())
        capitalised, small = uses[:, :-1]
        guess = np.where(unlisted, IF_UNLISTED, IF_LISTED)
        return np.asarray((capitalised + guess) / (capitalised + small + 1))
