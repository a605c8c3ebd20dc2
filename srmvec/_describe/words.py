"""The words of free text, as features."""

import re
from collections import Counter
from itertools import chain

import numpy as np
from scipy import sparse as sp

from .._input import UNSPACED

# Where words have no spaces between them, every two adjacent characters stand for one.
_LETTER = rf"[^\W_{UNSPACED}]"
_WORD = re.compile(rf"(?=([{UNSPACED}]{{2}}))|({_LETTER}+(?:['’]{_LETTER}+)*)")
_MOST_WORDS = 20_000
# A telling word is so many times as common in a cluster as outside it. "The" and "my" seldom are,
# so no language needs a list of them. Among many clusters, some use such words more by habit alone.
_LEAST_RATIO = 3
_MOST_RATIO = 10
_LEAST_TEXTS = 2


def word_matrix(texts: np.ndarray) -> tuple[np.ndarray, sp.csr_array]:
    """Return the commonest words that recur, in lower case, and which of the texts hold each."""
    found = [{"".join(parts) for parts in _WORD.findall(text.lower())} for text in texts]
    counts = Counter(word for own in found for word in own)
    ranked = sorted(counts, key=lambda word: (-counts[word], word))[:_MOST_WORDS]
    words = [word for word in ranked if counts[word] >= _LEAST_TEXTS]
    position = {word: j for j, word in enumerate(words)}
    rows = [sorted(position[word] for word in own if word in position) for own in found]
    columns = np.fromiter(chain.from_iterable(rows), np.intp)
    starts = np.cumsum([0, *map(len, rows)])
    matrix = sp.csr_array((np.ones(len(columns)), columns, starts), (len(texts), len(words)))
    return np.array(words, object), matrix


def telling(share_in: np.ndarray, share_out: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Mark, for each cluster, the words that recur in it and are far rarer outside it."""
    recurs = np.round(share_in * sizes[:, None]) >= _LEAST_TEXTS
    ratio = np.clip(len(sizes) / 3, _LEAST_RATIO, _MOST_RATIO)
    return recurs & (share_in >= ratio * share_out)
