"""Score the candidates of one shard, and keep those that state something, with their evidence."""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dsie_torch.facts.votes import name_doubt, scores_of, votes_of
from dsie_torch.nn import Model
from dsie_torch.reading.matching import Matches
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.pairs import document_pairs, in_parts, sentence_pairs
from dsie_torch.reading.reader import Linked, Reader

ROLES = {1: ("entity",), 2: ("head", "tail")}
MAX_WORDINGS = 50
_MARGIN = 400  # characters kept on each side, for text whose sentences never end


class Statements(NamedTuple):
    votes: pd.DataFrame  # fact, wording and chance: each fact's strongest distinct wordings
    evidence: pd.DataFrame  # each fact's best passage
    named: np.ndarray  # the table's entities that the text has
    together: np.ndarray  # the table's facts whose names share a document
    sizes: Counter[str]


def best_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("chance", ascending=False, kind="stable")


def _passages(linked: Linked, mentions: np.ndarray) -> np.ndarray:
    """[n, 2] in characters: the sentences from the first to the last of each row of mentions."""
    text, found, source = linked.text, linked.found, linked.text.characters
    start, last = found.start[mentions].min(axis=1), found.end[mentions].max(axis=1) - 1
    opens = text.sentence_offsets[text.sentence_of(start)]
    closes = text.sentence_offsets[text.sentence_of(last) + 1] - 1
    first = np.maximum(source.starts[opens], source.starts[start] - _MARGIN)
    return np.stack([first, np.minimum(source.ends[closes], source.ends[last] + _MARGIN)], 1)


def describe(linked: Linked, arguments: np.ndarray) -> pd.DataFrame:
    """A row for each tuple of mentions, with the text that a person needs to judge it."""
    text, found, links, source = linked.text, linked.found, linked.links, linked.text.characters
    spans, documents = _passages(linked, arguments), text.document_of(found.start[arguments[:, 0]])
    # A short form needs the sentence that spells it out.
    full = links.full[arguments]
    named = _passages(linked, full.reshape(-1, 1)).reshape(*full.shape, 2)
    lengths = found.end - found.start
    needed = (lengths[full] > lengths[arguments]) & (named[:, :, 0] < spans[:, :1])
    texts = {
        "sentence": [source.string[start:end] for start, end in spans.tolist()],
        "document": [text.documents[number] for number in documents.tolist()],
        "context": [
            " … ".join(source.string[a:b] for a, b in sorted({*map(tuple, own[kept].tolist())}))
            if kept.any()
            else ""
            for own, kept in zip(named, needed, strict=True)
        ],
    }
    numbers = {"sentence_start": spans[:, 0] - source.document_starts[documents]}
    types = np.array([*found.type_names, ""], object)[linked.mentions.type]
    for role, mentions in zip(ROLES[arguments.shape[1]], arguments.T, strict=True):
        texts |= {role: linked.names(mentions), f"{role}_type": types[mentions].tolist()}
        numbers |= {
            f"{role}_start": source.starts[found.start[mentions]] - spans[:, 0],
            f"{role}_end": source.ends[found.end[mentions] - 1] - spans[:, 0],
            f"{role}_entity": links.entities[mentions],
        }
    # Python strings: Arrow's would refuse the lone surrogates that scraped text can hold.
    return pd.DataFrame(
        {name: pd.Series(own, dtype=object) for name, own in texts.items()} | numbers
    )


def _together(linked: Linked, documents: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """bool [the table's facts] Some document has all of its entities."""
    table = linked.table
    cells = np.ones(len(entities), bool), (entities, documents)
    has = csr_array(cells, (len(table.spellings), len(linked.text.documents)))
    both = has[table.arguments[:, 0]] * has[table.arguments[:, -1]]
    return np.diff(both.indptr) > 0


@dataclass(frozen=True)
class Judge:
    """How mentions become votes, and votes scores. This one judges pairs."""

    model: Model
    reader: Reader
    min_score: float
    usual_min_score: ClassVar[float] = 0.3

    @property
    def faintest(self) -> float:
        """A fact with no vote this strong cannot be listed, and so needs no evidence."""
        return self.min_score

    @property
    def _reads_documents(self) -> bool:
        return getattr(self.model.scorer, "reads_documents", False)

    def read(self, shard: Shard, matches: Matches | None) -> Linked:
        return self.reader(shard, self._reads_documents, matches)

    def votes(self, linked: Linked) -> tuple[pd.DataFrame, int]:
        """As `votes_of`; and how many pairs, or single mentions, were scored."""
        pairs = document_pairs(linked) if self._reads_documents else sentence_pairs(linked)
        doubt = name_doubt(linked, linked.found.confidence)
        parts = in_parts(pairs)
        votes = [votes_of(self.model, self.reader.joiners, linked, part, doubt) for part in parts]
        return pd.concat(votes), len(pairs.firsts) // 2

    @staticmethod
    def kept(votes: pd.DataFrame) -> pd.DataFrame:
        """The votes that count. Applied to each shard and then to all, it gives the same."""
        distinct = best_first(votes).drop_duplicates(["fact", "wording"])
        return distinct.groupby("fact", sort=False).head(MAX_WORDINGS)

    @staticmethod
    def scores(votes: pd.DataFrame) -> pd.DataFrame:
        """`score` and `wordings`, by fact."""
        return scores_of(votes)

    def listed(self, rows: pd.DataFrame) -> pd.Series:
        return rows["score"] >= self.min_score

    def _evidence(self, linked: Linked, votes: pd.DataFrame) -> pd.DataFrame:
        best, roles = best_first(votes).drop_duplicates("fact"), ROLES[linked.table.arity]
        best = best[best["chance"] >= self.faintest]
        arguments = best[[*range(len(roles))]].to_numpy()
        unaided = name_doubt(linked, linked.unaided) / name_doubt(
            linked, linked.found.confidence
        ).clip(1e-9)
        return describe(linked, arguments).assign(
            **{name: best[name].to_numpy() for name in ("fact", "label", "chance")},
            **{f"{role}_unaided": unaided[arguments[:, at]] for at, role in enumerate(roles)},
        )

    def statements(self, shard: Shard) -> Statements:
        text, matches = shard.text, self.reader.matches(shard.text)
        linked = self.read(shard, matches)
        votes, scored = self.votes(linked)
        votes, entities, starts = self.kept(votes), linked.links.entities, linked.found.start
        if matches:
            entities, starts = np.append(matches.entity, entities), np.append(matches.start, starts)
        documents, entities = text.document_of(starts[entities >= 0]), entities[entities >= 0]
        sizes = Counter(
            documents=len(text.documents),
            sentences=len(text.sentence_offsets) - 1,
            tokens=len(text.tokens),
            mentions=len(linked.found),
            pairs=scored,
        )
        return Statements(
            votes.drop(columns=["label", *range(linked.table.arity)]),
            self._evidence(linked, votes),
            np.unique(entities),
            np.flatnonzero(_together(linked, documents, entities)),
            sizes,
        )
