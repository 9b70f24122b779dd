"""Train a named-entity tagger, measure it, save it, and run it on raw text."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import accumulate, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from dsie_torch.cpi.tagger import Crf, TagSettings, only_types
from dsie_torch.entity_typing.teaching import taught
from dsie_torch.errors import InputError, require
from dsie_torch.evaluation.spans import span_scores
from dsie_torch.io.conll import Sentence, Span, read_conll
from dsie_torch.io.documents import Document, DocumentSource, read_documents
from dsie_torch.io.files import StrPath, atomic, fingerprint, write_json
from dsie_torch.io.ledger import files_in
from dsie_torch.io.model_folder import new_model_folder, opened_model_folder
from dsie_torch.io.name_lists import NameLists, read_name_lists
from dsie_torch.io.outputs import model_files
from dsie_torch.io.records import source_name
from dsie_torch.io.scope import reads_files
from dsie_torch.io.tables import write_table
from dsie_torch.shards import Workers, map_shards
from dsie_torch.shards.batches import document_groups, text_of
from dsie_torch.text.names import tokenize_names
from dsie_torch.text.sentences import is_abbreviation
from dsie_torch.text.text import Source, Text
from dsie_torch.text.tokens import Vocabulary

_FORMAT, _FORMAT_WITHOUT_MANIFEST = "dsie tagger 2", "dsie tagger 1"
_COLUMNS = ["document", "start", "end", "type", "entity", "score"]
_IS_SEED = dict.fromkeys(["", "true", "1", "yes"], True) | dict.fromkeys(
    ["false", "0", "no"], False
)
MOST_TYPES = 200  # a CRF's time grows with the square
_SHARD_CHARACTERS = 200_000
_TAUGHT_TOKENS = 120_000  # of raw text that the CRF learns from; its lists hold the names of all


def _sentences(source: StrPath | Sequence[Sentence]) -> Sequence[Sentence]:
    return read_conll(source) if isinstance(source, str | PathLike) else source


def _lists(source: NameLists | None) -> tuple[pd.DataFrame, dict[str, int]]:
    """Names not marked otherwise count as seeds."""
    if source is None:
        return pd.DataFrame({"class": [], "entity": [], "is_seed": np.empty(0, bool)}), {}
    table = read_name_lists(source, ["is_seed"])
    marks = table.frame.get("is_seed", pd.Series("", table.frame.index)).str.lower()
    for row in np.flatnonzero(~marks.isin(list(_IS_SEED)))[:1]:
        problem = f"is_seed must be true or false, not {marks.iloc[row]!r}"
        raise InputError.at(source_name(source), table.lines[row], problem)
    return table.frame.assign(is_seed=marks.map(_IS_SEED)), table.skipped


def _tokens(text: Text, source: Source, conll: bool) -> Iterator[list[tuple[int, int]]]:
    """Each sentence's tokens. As `conll` files cut them, `Oslo-based` and `Mr.` are one each."""
    string, starts, ends = source.string, source.starts.tolist(), source.ends.tolist()
    for first, limit in pairwise(text.sentence_offsets.tolist()):
        spans = [(starts[first], ends[first])]
        for at in range(first + 1, limit):
            start, end = starts[at], ends[at]
            word, before = string[start:end], string[slice(*spans[-1])]
            tied = start == spans[-1][1] and (
                (word == "-" and before[-1].isalnum() and string[end : end + 1].isalnum())
                or (before[-1] == "-" and before[0].isalnum())
                or (word == "." and at + 1 < limit and is_abbreviation(before))
            )
            spans.append((spans.pop()[0] if tied and conll else start, end))
        yield spans


def _by_own_tokens(crf: Crf, sentences: Sequence[Sentence]) -> Iterator[list[Span]]:
    """The names in sentences that were cut otherwise. One that splits a token has no tags."""
    vocabulary = Vocabulary()
    ids, offsets = tokenize_names([word for one in sentences for word in one.words], vocabulary)
    words, ends = (
        np.array(vocabulary.words, object)[ids],
        accumulate(len(s.words) for s in sentences),
    )
    edges = [offsets[first : last + 1] for first, last in pairwise([0, *ends])]
    cut = [
        Sentence(words[own[0] : own[-1]].tolist() or [" "], document=one.document)
        for one, own in zip(sentences, edges, strict=True)
    ]
    for own, found in zip(edges, crf.predict(cut), strict=True):
        opens = {edge: at for at, edge in enumerate((own - own[0]).tolist())}
        closes = {edge: at for at, edge in reversed([*enumerate((own - own[0]).tolist())])}
        yield [(opens[a], closes[b], kind) for a, b, kind in found if a in opens and b in closes]


def _mentions(reader: tuple[Crf, bool], documents: list[Document]) -> list[tuple[Any, ...]]:
    (crf, conll), text = reader, text_of(documents)
    assert text.source is not None
    string, tokens = text.source.string, list(_tokens(text, text.source, conll))
    owners = text.document_of(text.sentence_offsets[:-1]).tolist()
    sentences = [
        Sentence([string[a:b] for a, b in spans], document=owner)
        for spans, owner in zip(tokens, owners, strict=True)
    ]
    rows = []
    for spans, owner, found in zip(tokens, owners, crf.predict(sentences), strict=True):
        origin = int(text.source.document_starts[owner])
        for (first, limit, kind), score in found.items():
            start, end = spans[first][0], spans[limit - 1][1]
            place = (documents[owner].id, start - origin, end - origin)
            rows.append((*place, kind, string[start:end], round(score, 4)))
    return rows


def tagger_folder(folder: StrPath) -> Path:
    root = Path(folder).expanduser()
    return root / "model" if (root / "model").is_dir() else root


class Tagger:
    """A CRF that marks names in text, helped by lists such as those `expand` grows."""

    def __init__(self, crf: Crf, about: dict[str, Any]) -> None:
        self._crf = crf
        self.about = about  # its types, and what it was trained on
        self._conll = "dictionary_names" not in about  # or it learned from our own tokens

    @classmethod
    @reads_files
    def fit(
        cls,
        train: StrPath | Sequence[Sentence] | None = None,
        lists: NameLists | None = None,
        *,
        docs: DocumentSource | None = None,
        encoding: str | None = None,
        **options: Any,
    ) -> Tagger:
        """Train on a CoNLL file, or on raw `docs` with the `lists` as their dictionary.

        `options` are the fields of `TagSettings`.
        """
        settings, (names, skipped) = TagSettings(**options), _lists(lists)
        given, most = len(names), settings.train_tokens or np.inf
        if train is not None:
            require(docs is None, "give train or docs to learn from, not both")
            sentences = _sentences(train)
        else:
            require(docs is not None and given, "give train, or both docs and lists, to learn from")
            assert docs is not None
            sentences, names = taught(read_documents(docs, Counter()), names, settings.seed)
            most = settings.train_tokens or _TAUGHT_TOKENS
        sizes = list(accumulate(len(sentence.words) for sentence in sentences))
        used = min(int(np.searchsorted(sizes, most)) + 1, len(sizes))
        present = {kind for sentence in sentences[:used] for _, _, kind in sentence.spans}
        require(present, "the training tokens hold no entity: every tag is O")
        types = sorted(set(settings.types or present))
        require(
            present.issuperset(types),
            f"types={types}: the training tokens have only {', '.join(sorted(present))}",
        )
        require(
            len(types) <= MOST_TYPES,
            f"the training tokens have {len(types):,} types, and the limit is {MOST_TYPES}: "
            "choose some with types=[...]",
        )
        kept = [*only_types(sentences[:used], types), *sentences[used:]]
        about = {
            "types": types,
            "only": types if settings.types else None,
            "tokens": sizes[used - 1],
            "columns": len(sentences[0].columns),
            "listed_names": len(names),
            "list_rows_skipped": skipped,
        }
        if train is None:
            about |= {"dictionary_names": given, "tokens_read": sizes[-1]}
        return cls(Crf.train(kept, used, names, settings, train is None), about)

    @reads_files
    def evaluate(
        self, test: StrPath | Sequence[Sentence], *, encoding: str | None = None
    ) -> dict[str, Any]:
        """Entity-level scores from 0 to 1, over the types asked for in training, or all."""
        sentences = _sentences(test)
        if any(len(one.columns) != self.about["columns"] for one in sentences):
            sentences = [one._replace(columns=()) for one in sentences]
        gold = only_types(sentences, self.about["only"]) if self.about["only"] else sentences
        found = (
            map(list, self._crf.predict(sentences))
            if self._conll
            else _by_own_tokens(self._crf, sentences)
        )
        return {"protocol": "entity-level"} | span_scores((one.spans for one in gold), found)

    @reads_files
    def tag(
        self,
        docs: DocumentSource,
        skipped: Counter[str] | None = None,
        *,
        workers: int | None = None,
        cluster: str | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """A row for each mention. `start` and `end` count characters of the document's text."""
        documents = tqdm(read_documents(docs, skipped), unit=" docs", disable=None, delay=2)
        groups = document_groups(documents, _SHARD_CHARACTERS)
        found = map_shards(_mentions, (self._crf, self._conll), groups, Workers(workers, cluster))
        parts = [pd.DataFrame(rows, columns=_COLUMNS) for rows in found if rows]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=_COLUMNS)

    def save(self, folder: StrPath, overwrite: bool = False) -> None:
        target = Path(folder).expanduser()
        require(not target.is_file(), f"{folder} is a file, not a folder")
        if target.exists() and (held := set(files_in(target))):
            is_tagger = "tagger.json" in held and held <= set(model_files(target))
            require(is_tagger, f"{folder} holds other files than a tagger's: choose another")
            require(overwrite, f"{folder} already holds a tagger: set overwrite to replace it")
        with atomic(target) as whole, new_model_folder(whole) as draft:
            (draft / "weights.crfsuite").write_bytes(self._crf.weights)
            write_table(self._crf.lists, draft / "lists.parquet")
            weights = fingerprint(draft / "weights.crfsuite")
            write_json(draft / "tagger.json", {"format": _FORMAT, "weights": weights} | self.about)

    @classmethod
    def load(cls, folder: StrPath) -> Tagger:
        """`folder` is a saved tagger, or the run that holds one as `model/`."""
        root = tagger_folder(folder)
        require(
            (root / "tagger.json").is_file(), f"{folder} is not a tagger: it has no tagger.json"
        )
        try:
            about = json.loads((root / "tagger.json").read_bytes())
            saved_as, weights = about.pop("format"), about.pop("weights")
            lists = pd.read_parquet(root / "lists.parquet")[["class", "entity", "is_seed"]]
            whole = len(lists) == about["listed_names"]
        except (ValueError, KeyError, TypeError, AttributeError, OSError) as error:
            raise InputError(f"{folder} is damaged: {error}") from error
        known = saved_as in (_FORMAT, _FORMAT_WITHOUT_MANIFEST)
        require(known, f"{folder} has format {saved_as!r}; this reads {_FORMAT!r}")
        # CRFsuite does not check what it reads, and would crash on a damaged file.
        file, changed = root / "weights.crfsuite", "is damaged: it is not the file that was saved"
        require(fingerprint(file) == weights, f"{file} {changed}")
        require(whole, f"{root / 'lists.parquet'} {changed}")
        with opened_model_folder(root) if saved_as == _FORMAT else nullcontext():
            return cls(Crf(file.read_bytes(), lists), about)
