"""Score the candidates of one shard, and keep those that state something, with their evidence."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dsie_torch.facts.scores import scores_of
from dsie_torch.facts.votes import name_doubt, votes_of
from dsie_torch.io.corpus import NA
from dsie_torch.nn import Model
from dsie_torch.reading.linking import ShortForms
from dsie_torch.reading.matching import Matches
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.pairs import document_pairs, in_parts, sentence_pairs
from dsie_torch.reading.reader import Linked, Reader
from dsie_torch.reading.skimming import Skimmed
from dsie_torch.table import Table, label_key
from dsie_torch.text.citing import Places
from dsie_torch.text.forms import GUESS
from dsie_torch.text.text import Text

ROLES = {1: ("entity",), 2: ("head", "tail")}
MAX_WORDINGS = 50
_MARGIN = 400  # characters kept on each side, for text whose sentences never end
_AROUND = 30  # tokens that are shown on each side of a passage
_TAGS = re.compile(r"(<\w+>)+\Z")
NEVER = 10**7  # a day after all dates
_NO_SHORT_FORMS = pd.DataFrame(columns=["short", "key", "documents"], dtype=np.int64)


class Statements(NamedTuple):
    votes: pd.DataFrame  # fact, wording, phrase, chance: each fact's strongest distinct wordings
    evidence: pd.DataFrame  # each fact's best passage
    named: np.ndarray  # the table's entities that the text has
    together: np.ndarray  # the table's facts whose names share a document
    sizes: Counter[str]
    near: np.ndarray = np.empty(0, np.int64)  # the table's facts whose names share a sentence
    # For the key of each `short` form, the entities that it stood for and in how many `documents`.
    short_forms: pd.DataFrame = _NO_SHORT_FORMS
    passages: pd.DataFrame = pd.DataFrame()  # as `evidence`, for each wording that counts


def best_first(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("chance", ascending=False, kind="stable")


def distinct(passages: pd.DataFrame) -> pd.DataFrame:
    """Each fact's best wordings. All have the first and last day of the fact, copies included."""
    if passages.empty:
        return passages
    facts = passages.groupby("fact")
    days = {"first": facts["first"].transform("min"), "last": facts["last"].transform("max")}
    return Judge.kept(passages.assign(**days))


def _passages(linked: Linked, mentions: np.ndarray) -> np.ndarray:
    """[n, 2] in characters: the sentences from the first to the last of each row of mentions."""
    text, found, source = linked.text, linked.found, linked.text.characters
    start, last = found.start[mentions].min(axis=1), found.end[mentions].max(axis=1) - 1
    opens = text.sentence_offsets[text.sentence_of(start)]
    closes = text.sentence_offsets[text.sentence_of(last) + 1] - 1
    first = np.maximum(source.starts[opens], source.starts[start] - _MARGIN)
    return np.stack([first, np.minimum(source.ends[closes], source.ends[last] + _MARGIN)], 1)


def _places(text: Text, documents: np.ndarray) -> list[Places]:
    places = text.characters.places or [()] * len(text.documents)
    return [Places(*places[number] or ("",)) for number in documents.tolist()]


def describe(linked: Linked, arguments: np.ndarray) -> pd.DataFrame:
    """A row for each tuple of mentions, with the text that a person needs to judge it."""
    text, found, links, source = linked.text, linked.found, linked.links, linked.text.characters
    spans, documents = _passages(linked, arguments), text.document_of(found.start[arguments[:, 0]])
    for span in spans:  # a tag is no token, and half of a pair would be cut off
        if source.string[span[0] - 1] == ">":
            tags = _TAGS.search(source.string, max(span[0] - _MARGIN, 0), span[0])
            span[0] = tags.start() if tags else span[0]
    # A short form needs the sentence that spells it out.
    full = links.full[arguments]
    named = _passages(linked, full.reshape(-1, 1)).reshape(*full.shape, 2)
    lengths = found.end - found.start
    needed = (lengths[full] > lengths[arguments]) & (named[:, :, 0] < spans[:, :1])
    texts: dict[str, list[Any]] = {
        "sentence": [source.string[start:end] for start, end in spans.tolist()],
        "document": [text.documents[number] for number in documents.tolist()],
        "source": [*map(text.cited, documents.tolist(), spans.tolist(), strict=True)],
        "context": [
            " … ".join(source.string[a:b] for a, b in sorted({*map(tuple, own[kept].tolist())}))
            if kept.any()
            else ""
            for own, kept in zip(named, needed, strict=True)
        ],
    }
    first, last = np.searchsorted(source.starts, spans).T
    opens = source.starts[np.maximum(first - _AROUND, text.document_offsets[documents])]
    closes = source.ends[np.minimum(last + _AROUND, text.document_offsets[documents + 1]) - 1]
    opens, closes = np.clip([opens, closes], spans[:, 0] - _MARGIN, spans[:, 1] + _MARGIN)
    for side, edges in (("before", (opens, spans[:, 0])), ("after", (spans[:, 1], closes))):
        texts[side] = [source.string[start:end] for start, end in np.stack(edges, 1).tolist()]
    texts["cells"] = [one.columns for one in _places(text, documents)]
    numbers = {"sentence_start": spans[:, 0] - source.document_starts[documents]}
    types = np.array([*found.type_names, ""], object)[linked.mentions.type]
    for role, mentions in zip(ROLES[arguments.shape[1]], arguments.T, strict=True):
        own = linked.described(mentions)
        texts |= {f"{role}_{column}": own[column].tolist() for column in ("name", "id")}
        texts |= {role: own["label"].tolist(), f"{role}_type": types[mentions].tolist()}
        numbers |= {
            f"{role}_start": source.starts[found.start[mentions]] - spans[:, 0],
            f"{role}_end": source.ends[found.end[mentions] - 1] - spans[:, 0],
            f"{role}_entity": links.entities[mentions],
            f"{role}_key": links.keys[mentions],
        }
    # Python strings: Arrow's would refuse the lone surrogates that scraped text can hold.
    return pd.DataFrame(
        {name: pd.Series(own, dtype=object) for name, own in texts.items()} | numbers
    )


def _together(table: Table, places: np.ndarray, entities: np.ndarray) -> np.ndarray:
    """The table's facts of which some document, or sentence, has all the entities."""
    cells = np.ones(len(entities), bool), (entities, places)
    has = csr_array(cells, (len(table.spellings), places.max(initial=0) + 1))
    facts = np.flatnonzero(np.diff(has.indptr)[table.arguments].all(axis=1))
    both = has[table.arguments[facts, 0]] * has[table.arguments[facts, -1]]
    return facts[np.diff(both.indptr) > 0]


def _named(text: Text, table: Table, matches: Matches | None) -> np.ndarray:
    """[(start, entity), n] Where the text may name the table's entities, in any case and sense."""
    found = table.occurrences(text)
    found = found.take(table.kind[found.name] != GUESS)
    meant, offsets = table.meanings(found.name)
    named = np.stack([found.start.repeat(np.diff(offsets)), meant])
    return np.hstack([named, [matches.start, matches.entity]]) if matches else named


def _short_forms(linked: Linked) -> pd.DataFrame:
    """The lone words that are no name of the table. One that nothing spelt out has its own key."""
    text, found, table = linked.text, linked.found, linked.table
    at = np.flatnonzero((found.end - found.start == 1) & (found.id < 0))
    short = table.naming.of_spans(text, found.start[at], found.end[at])
    # A word that the table gives to several entities is for each document to settle.
    at, short = (part[table.kind_of(short) >= GUESS] for part in (at, short))
    rows = pd.DataFrame({"short": short, "key": linked.links.keys[at], "mention": at})
    rows = rows.assign(document=text.document_of(found.start[at]))
    rows = rows.drop_duplicates(["short", "key", "document"]).groupby(["short", "key"])
    uses = rows["mention"].agg(["first", "size"]).reset_index()
    own = linked.described(uses["first"].to_numpy())
    return own.assign(short=uses["short"], documents=uses["size"])


@dataclass(frozen=True)
class Judge:
    """How mentions become votes, and votes scores. This one judges pairs."""

    model: Model
    reader: Reader
    min_score: float
    usual_min_score: ClassVar[float] = 0.3

    @cached_property
    def _reviewed(self) -> tuple[Table, np.ndarray]:
        own, verdicts = self.reader.table, self.reader.verdicts or []
        cases = [
            (one.label != NA, at, label)
            for at, one in enumerate(verdicts)
            for label in (self.model.labels[1:] if one.label == NA else [one.label])
        ]
        if not cases:
            return own, np.full(len(own), -1)
        named, numbers, labels = zip(*sorted(cases), strict=True)
        table, rows = own.with_facts([verdicts[at].names for at in numbers], labels)
        judged, counts = np.full(len(table), -1), np.array(named) | (rows >= len(own))
        judged[rows[counts]] = np.array(numbers)[counts]  # the last one stays
        return table, judged

    @property
    def table(self) -> Table:
        """The reader's, then all judged facts: other spellings of a wrong one must join it too."""
        return self._reviewed[0]

    @property
    def judged(self) -> np.ndarray:
        """[the table's facts] The number of its verdict, or -1."""
        return self._reviewed[1]

    @property
    def wrong(self) -> np.ndarray:
        """bool [the table's facts]"""
        return ~np.array([*(one.right for one in self.reader.verdicts or ()), True])[self.judged]

    @property
    def merges(self) -> bool:
        """Whether the spellings of one fact in different documents become one row."""
        return self.reader.table.arity == 2 and isinstance(self.reader.linker, ShortForms)

    @property
    def table_labels(self) -> np.ndarray:
        """[the model's labels but NA] The table's label that each is, however spelt, or -1."""
        own = self.table.labels
        exact, alike = (
            {key(label): at for at, label in enumerate(own)} for key in (str, label_key)
        )
        found = (exact.get(one, alike.get(label_key(one), -1)) for one in self.model.labels[1:])
        return np.fromiter(found, np.int64)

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
        limits = (skimmer.reach, skimmer.span) if (skimmer := self.reader.skimmer) else ()
        pairs = document_pairs(linked, *limits) if self._reads_documents else sentence_pairs(linked)
        doubt = name_doubt(linked, linked.found.confidence)
        parts = in_parts(pairs)
        votes = [votes_of(self.model, self.reader, linked, part, doubt) for part in parts]
        return pd.concat(votes), len(pairs.firsts) // 2

    @staticmethod
    def kept(votes: pd.DataFrame) -> pd.DataFrame:
        """The votes that count. Applied to each shard and then to all, it gives the same."""
        rows = votes[["fact", "wording", "chance"]].reset_index(drop=True)  # spares copying texts
        rows = best_first(rows).drop_duplicates(["fact", "wording"])
        return votes.iloc[rows.groupby("fact", sort=False).head(MAX_WORDINGS).index]

    @staticmethod
    def scores(votes: pd.DataFrame) -> pd.DataFrame:
        """`score` and `wordings`, by fact."""
        return scores_of(votes)

    def listed(self, rows: pd.DataFrame) -> pd.Series:
        return rows["score"] >= self.min_score

    def _evidence(self, linked: Linked, votes: pd.DataFrame) -> pd.DataFrame:
        text, found, roles = linked.text, linked.found, ROLES[linked.table.arity]
        votes = votes[votes["chance"] >= self.faintest].reset_index(drop=True)
        documents, each = np.unique(text.document_of(found.start[votes[0]]), return_inverse=True)
        days = np.array([one.day for one in _places(text, documents)], np.int64)[each]
        best = distinct(votes.assign(first=np.where(days, days, NEVER), last=days))
        arguments, sure = best[[*range(len(roles))]].to_numpy(), found.confidence
        of_names = {
            "unaided": name_doubt(linked, linked.unaided) / name_doubt(linked, sure).clip(1e-9),
            "sure": linked.best_in_document(linked.unaided),
        }
        kept = "fact", "label", "chance", "wording", "first", "last"
        return describe(linked, arguments).assign(
            **{name: best[name].to_numpy() for name in kept},
            **{
                f"{role}_{name}": values[mentions]
                for name, values in of_names.items()
                for role, mentions in zip(roles, arguments.T, strict=True)
            },
        )

    def heard(
        self, shard: Shard, matches: Matches | None
    ) -> tuple[Linked, pd.DataFrame, int, np.ndarray]:
        """What was read, then as `votes`, and where each mention starts in the whole shard."""
        if not self.reader.skimmer:
            linked = self.read(shard, matches)
            return linked, *self.votes(linked), linked.found.start
        return self.heard_in(self.reader.skimmer(shard, matches))

    def heard_in(self, part: Skimmed) -> tuple[Linked, pd.DataFrame, int, np.ndarray]:
        votes, scored = self.votes(linked := self.read(part.shard, part.matches))
        return linked, part.own(votes, linked.found), scored, part.origins[linked.found.start]

    def statements(self, shard: Shard) -> Statements:
        matches, skims = self.reader.matches(shard.text), bool(self.reader.skimmer)
        linked, votes, scored, starts = self.heard(shard, matches)
        text = shard.text if skims else linked.text
        passages, named = self._evidence(linked, votes), np.stack([starts, linked.links.entities])
        if matches or skims:
            named = np.hstack([named, _named(text, self.table, matches)])
        starts, entities = named[:, named[1] >= 0]
        sizes = Counter(
            documents=len(text.documents),
            sentences=len(text.sentence_offsets) - 1,
            tokens=len(text.tokens),
            tokens_read=len(linked.text.tokens),
            mentions=len(linked.found),
            pairs=scored,
        )
        return Statements(
            self.kept(votes).drop(columns=["label", *range(linked.table.arity)]),
            passages.drop_duplicates("fact"),
            np.unique(entities),
            _together(self.table, text.document_of(starts), entities),
            sizes,
            _together(self.table, text.sentence_of(starts), entities),
            _short_forms(linked) if self.merges else _NO_SHORT_FORMS,
            passages,
        )
