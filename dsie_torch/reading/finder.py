"""A finder that learns what a name looks like from the table's own matches.

Those are only some of the names, so any other span is weak evidence against: it may be a name that
the table lacks. A span that cuts a match is certainly none.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, pad

from dsie_torch.data.bags import Bags, Batch
from dsie_torch.data.candidates import Candidates, Mentions
from dsie_torch.io.corpus import NA
from dsie_torch.nn import Model
from dsie_torch.ragged import row_of_each, take_rows
from dsie_torch.reading.lexicon import Lexicon
from dsie_torch.reading.matching import Matches
from dsie_torch.reading.mentions import Found, MentionFinder
from dsie_torch.reading.swaps import swaps_for
from dsie_torch.reading.tokens import TokenNetwork, Windows, in_batches, trainer_for
from dsie_torch.settings import TrainerSettings
from dsie_torch.table import Table
from dsie_torch.text.naming import is_word
from dsie_torch.text.spellings import capitals_of
from dsie_torch.text.text import Text

_KINDS = 4  # of span, each with edges of its own, so that one name may lie in another
_LOWEST = 0.15  # confidence that is kept
# What a span that the table lacks weighs as evidence against; and where a few names fill the text.
_LACKED, _LACKED_BY_FEW = 0.1, 0.04
_FORGETTING, _ROLE_WEIGHT = 0.5, 0.3
_TRAINING, _FEWEST_STEPS = TrainerSettings(epochs=6, learning_rate=4e-3), 500
_TOKENS_A_CALL, _MOST_TYPED = 6_000, 20_000
_ROLE_DISTANCE, _FEWEST_NAMES = 0.8, 5
_ENOUGH_NAMES = 20  # to show that something hardly occurs in one
_STRAYS, _DOUBT = 0.1, 10  # of a role's names and so many more, those that may be in lower case
_PARTICLE, _EVERYDAY = 3, 0.6  # letters at most, as in `van`; of a word's uses, those in lower case
_SELDOM = 0.1  # of a word's uses inside a sentence, those with a capital
_NO_NAME, _UNLISTED, _NAME, _NO_SPAN = range(4)


def _small_letters(words: list[str]) -> np.ndarray:
    """The length of each that is in lower case, or 0."""
    return np.array([len(word) * word.islower() for word in words], np.int32)


def _capitalised(text: Text, names: Found, roles: np.ndarray) -> bool:
    """Whether each role's names have capitals, but for slips and the odd `Amazon.com`."""
    small = text.per_word(_small_letters)[text.tokens[[names.start, names.end - 1]]].any(axis=0)
    return bool((roles[small].sum(axis=0) < _STRAYS * (roles.sum(axis=0) + _DOUBT)).all())


def _mere_openers(text: Text, lexicon: Lexicon) -> np.ndarray:
    """bool [tokens] It has a capital only for opening a sentence, as in `Separately, Oslo won`."""
    openers, firsts = np.zeros(len(text.tokens), bool), text.sentence_offsets[:-1]
    firsts = firsts[capitals_of(text, firsts) > 0]
    upper, lower = lexicon.vectors_of(text, text.tokens[firsts])[:, -2:].T
    openers[firsts] = (upper < _SELDOM) & (lower > _EVERYDAY)
    return openers


class LearnedFinder(MentionFinder):
    """Scores every span of up to `longest` tokens, and guesses the roles that it has in the table.

    Roles that the same names take form a type. If `capitalised`, the table has shown that a name
    has no word in lower case, but for a particle inside it, and so is no everyday opening word.
    """

    type_of_role: torch.Tensor

    def __init__(
        self, tokens: TokenNetwork, longest: int, roles: list[str], capitalised: bool = False
    ) -> None:
        super().__init__()
        self.tokens, self.longest, self.roles = tokens, longest, roles
        self.capitalised = capitalised
        self.edges = nn.Linear(tokens.width, 3 * _KINDS)
        self.lengths = nn.Parameter(torch.full((longest, _KINDS), -5.0))
        self.role = nn.Linear(2 * tokens.width, len(roles))
        nn.init.constant_(self.role.bias, -3)
        self.register_buffer("type_of_role", torch.arange(len(roles)))

    def scores(self, windows: Windows) -> tuple[torch.Tensor, torch.Tensor]:
        """[tokens, longest] log-odds of the spans that start at each token; and its state."""
        states = self.tokens(windows, _FORGETTING).float()
        opens, closes, continues = self.edges(states).chunk(3, 1)

        def following(values: torch.Tensor) -> torch.Tensor:
            return pad(values, (0, 0, 0, self.longest)).unfold(0, self.longest, 1)[:-1].mT

        inside = following(logsigmoid(continues + 2)).cumsum(1)
        spans = opens[:, None] + inside - inside[:, :1] + following(closes) + self.lengths
        return spans.logsumexp(2), states

    def possible(self, windows: Windows, word: np.ndarray) -> np.ndarray:
        """bool [tokens, longest] It stays in its window, and has a word at each end."""
        last = np.lib.stride_tricks.sliding_window_view(
            np.pad(word, (0, self.longest)), self.longest
        )
        return word[:, None] & last[:-1] & (np.arange(self.longest) <= windows.ahead[:, None])

    def role_odds(self, states: torch.Tensor, start: np.ndarray, end: np.ndarray) -> torch.Tensor:
        edges = self.tokens.tensor(np.stack([start, end - 1], 1))
        return self.role(states[edges].flatten(1))

    @property
    def type_names(self) -> list[str]:
        """Each is called after its commonest role."""
        return [self.roles[role] for role in self.type_of_role.unique().tolist()]

    def _types(self, odds: torch.Tensor) -> np.ndarray:
        numbers = self.type_of_role.unique(return_inverse=True)[1]
        return (odds.sigmoid() @ nn.functional.one_hot(numbers).float()).argmax(1).cpu().numpy()

    @torch.no_grad()
    def forward(self, text: Text, asked: Found | None = None) -> Found:
        """The `asked` spans come back too, however unlikely, with a confidence and a type."""
        asked, word = (asked or Found.of(*np.empty((2, 0), int))).in_order(), is_word(text)
        small = text.per_word(_small_letters)[text.tokens] * self.capitalised
        word, foreign = word & (small == 0), np.append(0, (small > _PARTICLE).cumsum())
        opener = _mere_openers(text, self.tokens.lexicon) & self.capitalised
        every, parts = np.stack([text.windows[:-1], text.windows[1:]], 1), []
        for ranges in in_batches(every, _TOKENS_A_CALL):
            windows, origin = Windows(text, ranges), ranges[0, 0]
            odds, states = self.scores(windows)
            chance = odds.sigmoid().cpu().numpy() * self.possible(windows, word[windows.positions])
            start, extra = np.nonzero(chance > _LOWEST)
            plain = foreign[origin + start] == foreign[origin + start + extra]
            plain &= (extra > 0) | ~opener[origin + start]
            start, extra = start[plain], extra[plain]
            own = slice(*np.searchsorted(asked.start, [origin, ranges[-1, 1]]))
            start = np.append(start, asked.start[own] - origin)
            extra = np.append(extra, asked.end[own] - asked.start[own] - 1)
            sure = chance[start, extra.clip(max=self.longest - 1)] * (extra < self.longest)
            types = self._types(
                self.role_odds(states, start, np.minimum(start + extra + 1, len(states)))
            )
            parts.append((origin + start, origin + start + extra + 1, sure, types))
        start, end, sure, types = map(np.concatenate, zip(*parts, strict=True))
        return Found(start, end, sure, types, self.type_names)


class _Lesson(Model):
    """A bag is a window. `targets` [tokens, longest] says what is known of each span."""

    def __init__(
        self,
        finder: LearnedFinder,
        text: Text,
        names: Found,
        roles: np.ndarray,
        targets: np.ndarray,
    ) -> None:
        super().__init__(finder, labels=[NA, "name"])
        self._finder, self._names, self._roles, self._targets = [finder], names, roles, targets
        swaps = finder.tokens.swaps
        self._lacked = np.interp(swaps.share if swaps else 0, [0, 1], [_LACKED, _LACKED_BY_FEW])
        self._word, self._offsets = is_word(text), np.searchsorted(names.start, text.windows)

    def role_odds(self, windows: Windows, states: torch.Tensor) -> tuple[torch.Tensor, np.ndarray]:
        at, offsets = take_rows(self._offsets, windows.text.window_of(windows.ranges[:, 0]))
        shift = windows.shift[row_of_each(offsets)]
        end = np.minimum(self._names.end[at] + shift, len(states))
        return self._finder[0].role_odds(states, self._names.start[at] + shift, end), at

    def batch_loss(self, batch: Batch) -> torch.Tensor:
        (finder,), windows = self._finder, Windows(batch.candidates.text, batch.candidates.windows)
        (odds, states), tensor = finder.scores(windows), finder.tokens.tensor
        possible = finder.possible(windows, self._word[windows.positions])
        targets = tensor(np.where(possible, self._targets[windows.positions], _NO_SPAN))
        weights = odds.new_tensor([1, self._lacked, 1, 0])[targets.long()]
        spans = binary_cross_entropy_with_logits(
            odds, (targets == _NAME).float(), weights, reduction="sum"
        )
        roles, at = self.role_odds(windows, states)
        taken = tensor(self._roles[at]).float()
        side = binary_cross_entropy_with_logits(roles, taken, reduction="sum")
        return spans + _ROLE_WEIGHT * side


def _capitals(text: Text, lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
    """The places of the capitalised words that are mostly in lower case, and of the other ones."""
    at = np.flatnonzero(capitals_of(text, np.arange(len(text.tokens))))
    everyday = lexicon.vectors_of(text, np.arange(len(text.words)))[:, -1] > _EVERYDAY
    return at[everyday[text.tokens[at]]], at[~everyday[text.tokens[at]]]


def _targets(
    size: int, longest: int, matches: Matches, believed: np.ndarray, nested: bool, plain: np.ndarray
) -> np.ndarray:
    start, end, whole = matches.start, matches.end, believed & matches.outermost
    steps = np.bincount(start[whole] + 1, minlength=size + longest + 1)
    within = (steps - np.bincount(end[whole], minlength=len(steps))).cumsum() > 0
    closing = np.lib.stride_tricks.sliding_window_view(within[1:], longest)[:size]
    targets = np.where(within[:size, None] | closing, _NO_NAME, _UNLISTED).astype(np.int64)
    if not nested:  # then no name runs from one name, across other words, to the next
        first, last, apart = start[whole][:-1], end[whole][1:], start[whole][1:] > end[whole][:-1]
        joint = apart & (last - first <= longest)
        targets[first[joint], (last - first - 1)[joint]] = _NO_NAME
    short = end - start <= longest
    targets[start[short], (end - start - 1)[short]] = _UNLISTED
    targets[start[short & whole], (end - start - 1)[short & whole]] = _NAME
    # An opening capital does not make `Former` a part of `Acme`.
    targets[np.intersect1d(plain, start[whole] - 1), 1:] = _NO_NAME
    return targets.astype(np.int8)


def _role_groups(looks: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """For each role, the commonest whose names look like its own. `taken` is [names, roles]."""
    uses = taken.sum(axis=0)
    centres = taken.T @ (looks - looks.mean(axis=0))
    centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
    common = np.flatnonzero(uses >= min(_FEWEST_NAMES, np.sort(uses)[-2]))
    likeness = centres @ centres[common].T
    distances = (1 - likeness[common])[np.triu_indices(len(common), 1)].clip(0)
    groups = fcluster(linkage(distances, "average"), _ROLE_DISTANCE, "distance")
    leaders = [common[np.argmax((groups == group) * (uses[common] + 1))] for group in groups]
    return np.array(leaders)[likeness.argmax(axis=1)]


def learn_finder(
    tokens: TokenNetwork,
    text: Text,
    windows: np.ndarray,
    matches: Matches,
    believed: np.ndarray,
    nested: bool,
    table: Table,
    seed: int,
    device: str | None,
    progress: bool,
    most_steps: float = np.inf,
) -> LearnedFinder:
    """From some of the text's `windows`, by number."""
    at = np.flatnonzero(believed & matches.outermost)
    names = Found.of(matches.start[at], matches.end[at])
    longest = int(np.clip(np.quantile(names.end - names.start, 0.995) + 2, 6, 20))
    sides = [f"{side} of {label}" for side in ("head", "tail") for label in table.labels]
    roles = table.roles_of(matches.entity[at]) > 0
    enough = len(np.unique(matches.entity[at])) >= _ENOUGH_NAMES
    finder = LearnedFinder(tokens, longest, sides, enough and _capitalised(text, names, roles))
    plain, others = _capitals(text, tokens.lexicon) if finder.capitalised else np.empty((2, 0), int)
    targets = _targets(len(text.tokens), longest, matches, believed, nested, plain)
    spans = np.vstack([np.stack([names.start, names.end], 1), others[:, None] + [0, 1]])
    entities = np.pad(matches.entity[at], (0, len(others)), constant_values=-1)
    tokens.swaps = swaps_for(text, tokens.lexicon, spans, entities)
    lesson = _Lesson(finder, text, names, roles, targets)
    ranges, each = text.windows[windows[:, None] + [0, 1]], np.arange(len(windows))
    whole = Mentions(ranges[:, 0], ranges[:, 1], each, np.full(len(each), -1), [], [])
    candidates = Candidates(text, whole, each[:, None], ranges)
    bags = Bags(np.arange(len(each) + 1), np.zeros((len(each), 2), bool), candidates, groups=each)
    title = "learning names" if progress else None
    training = replace(_TRAINING, device=device)
    trainer_for(
        lesson,
        [finder.edges, finder.role],
        bags,
        training,
        seed,
        (_FEWEST_STEPS, most_steps),
        title,
    ).fit()
    tokens.swaps = None
    some = np.random.default_rng(0).permutation(len(names))[:_MOST_TYPED]
    with torch.no_grad():
        own = Windows(text, np.stack([names.start[some], names.end[some]], 1))
        words = tokens.embedded(own, 0).float().cpu().numpy()
    looks = np.hstack([words[own.offsets[:-1]], words[own.offsets[1:] - 1]])
    finder.type_of_role[:] = torch.from_numpy(_role_groups(looks, roles[some]))
    return finder
