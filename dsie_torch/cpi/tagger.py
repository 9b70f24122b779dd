"""A linear-chain CRF over BIOES tags, with name lists as features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pycrfsuite

from dsie_torch.cpi.membership import Membership
from dsie_torch.cpi.tag_features import token_features
from dsie_torch.errors import require
from dsie_torch.io.conll import Sentence, Span, spans_of, tags_of
from dsie_torch.scratch import scratch_folder
from dsie_torch.text.naming import PLAIN

_FOLDS, _FEW_HIDDEN = 5, 0.1
_WITHOUT_COLUMNS = 0.3  # share of sentences trained bare, so that raw text can be tagged too


@dataclass(frozen=True)
class TagSettings:
    train_tokens: int | None = None
    types: list[str] | None = None
    iterations: int = 60
    l1: float = 0.0
    l2: float = 0.3
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.train_tokens is None or self.train_tokens > 0, "train_tokens must be above 0")
        require(self.iterations > 0, "iterations must be above 0")
        require(self.l1 >= 0 and self.l2 >= 0, "l1 and l2 must not be negative")
        require(self.seed >= 0, "seed must not be negative")


def _membership(lists: pd.DataFrame) -> Membership | None:
    return Membership(lists["class"].tolist(), lists["entity"].tolist()) if len(lists) else None


def only_types(sentences: Sequence[Sentence], types: Sequence[str]) -> list[Sentence]:
    return [one._replace(spans=[s for s in one.spans if s[2] in types]) for one in sentences]


def leaked_seeds(
    lists: pd.DataFrame, sentences: Sequence[Sentence], folds: np.ndarray
) -> np.ndarray:
    """[names] The one fold that a seed was copied from, or -1.

    Seeds copied from the training data match it perfectly and new text hardly at all. Hiding from
    each fold the seeds that only it could have supplied makes them as fallible as they will be.
    """
    spans = [(one.words, span) for one in sentences for span in one.spans]
    keys = PLAIN.of_names([" ".join(words[start:end]) for words, (start, end, _) in spans])
    sources = pd.Series(np.repeat(folds, [len(one.spans) for one in sentences])).groupby(keys)
    listed, seeds = PLAIN.of_names(lists["entity"].tolist()), lists["is_seed"].to_numpy()
    first, last = (ends.reindex(listed, fill_value=-1) for ends in (sources.min(), sources.max()))
    copied = seeds & (first >= 0).to_numpy()
    if copied.sum() <= seeds.sum() / 2:  # an outside list, which overlaps any text this much
        return np.full(len(lists), -1)
    return np.where(copied & (first == last).to_numpy(), first, -1)


class Crf:
    def __init__(self, weights: bytes, lists: pd.DataFrame) -> None:
        self.weights, self.lists = weights, lists  # CRFsuite reads these bytes in place
        self._membership = _membership(lists)
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open_inmemory(weights)

    def __reduce__(self) -> tuple[type[Crf], tuple[bytes, pd.DataFrame]]:
        return Crf, (self.weights, self.lists)  # how it reaches a worker

    @classmethod
    def train(
        cls,
        sentences: Sequence[Sentence],
        used: int,
        lists: pd.DataFrame,
        settings: TagSettings,
        marked: bool = False,
    ) -> Crf:
        """Train on the first `used` sentences. The rest only show where seeds came from.

        If the lists `marked` the sentences, only names that are hidden teach it to find new ones.
        """
        folds = np.arange(len(sentences)) * _FOLDS // used
        leaked = leaked_seeds(lists, sentences, folds)
        if marked and (leaked >= 0).sum() < _FEW_HIDDEN * lists["is_seed"].sum():
            leaked = np.arange(len(lists)) % _FOLDS
        bare = np.random.default_rng(settings.seed).random(used) < _WITHOUT_COLUMNS
        trainer = pycrfsuite.Trainer(verbose=False)
        trainer.set_params(
            {
                "c1": settings.l1,
                "c2": settings.l2,
                "max_iterations": settings.iterations,
                "feature.possible_transitions": True,
            }
        )
        for fold in range(_FOLDS):
            part = [
                sentences[at]._replace(columns=()) if bare[at] else sentences[at]
                for at in np.flatnonzero(folds == fold).tolist()
            ]
            features = token_features(part, _membership(lists[leaked != fold]))
            for sentence, items in zip(part, features, strict=True):
                trainer.append(items, tags_of(sentence.spans, len(items)))
        with scratch_folder() as scratch:
            trainer.train(str(scratch / "weights"))
            return cls((scratch / "weights").read_bytes(), lists)

    def predict(self, sentences: Sequence[Sentence]) -> Iterator[dict[Span, float]]:
        """Each sentence's entities, with the probability of their least certain tag."""
        for items in token_features(sentences, self._membership):
            tags = self._tagger.tag(items)
            yield {
                span: min(self._tagger.marginal(tags[at], at) for at in range(*span[:2]))
                for span in spans_of(tags)
            }
