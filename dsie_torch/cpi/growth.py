"""What either ranking returns."""

from typing import NamedTuple

import numpy as np

from dsie_torch.cpi.automata import Automaton
from dsie_torch.cpi.patterns import Pattern


class Names(NamedTuple):
    """One class's names that the corpus has, best first."""

    keys: np.ndarray
    texts: list[str]
    scores: np.ndarray
    mentions: np.ndarray  # how often each was seen
    starts: np.ndarray  # its best occurrence
    ends: np.ndarray
    patterns: list[str]  # the pattern that matched there, if any


class ScoredPattern(NamedTuple):
    pattern: Pattern
    precision: float
    members: int  # distinct names of the class that it extracts
    extracted: int  # distinct names in all


class Grown(NamedTuple):
    names: Names
    patterns: list[ScoredPattern]  # best first
    automata: list[Automaton]
