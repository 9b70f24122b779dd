"""Passages that join a study's own: those of wrong facts, and phrases filled with names."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dsie_torch.errors import InputError, require
from dsie_torch.io.corpus import NA
from dsie_torch.io.documents import Document
from dsie_torch.io.records import RowSource, source_name
from dsie_torch.io.tables import Rows, read_table
from dsie_torch.io.verdicts import Verdict
from dsie_torch.keys import row_keys
from dsie_torch.reading.mentions import Shard, Spool
from dsie_torch.reading.pairs import Pairs
from dsie_torch.reading.reader import Linked
from dsie_torch.reading.study import Study, study
from dsie_torch.shards import Workers
from dsie_torch.table import Table, label_key
from dsie_torch.text.forms import ID
from dsie_torch.text.text import Text

_SLOT = re.compile(r"\{(head|tail)\}")
_FILLINGS = 12  # of each phrase
_WRONG_TOKENS = 200_000


def _extended(own: Study, shard: Shard, windows: np.ndarray) -> Study:
    """The finder learns only from `stating` windows, so these teach it nothing."""
    old, origin = own.shard, len(own.shard.text.tokens)
    given = replace(shard.given, start=shard.given.start + origin, end=shard.given.end + origin)
    text = Text.joined([old.text, shard.text])
    both = Shard(text, old.given + given, np.append(old.marked, shard.marked))
    windows = np.append(own.windows, windows + len(old.text.windows) - 1)
    return replace(own, shard=both, windows=windows)


def with_wrong(own: Study, verdicts: list[Verdict], spool: Spool, where: Workers) -> Study:
    """With the taught wrong facts as `denied`, and the windows in which their names meet."""
    wrong = [one for one in verdicts if one.taught and not one.right]
    cases = [
        (one.names, label)
        for one in wrong
        for label in own.table.labels
        if one.label == NA or label_key(one.label) == label_key(label)
    ]
    if not cases:
        return own
    names, labels = zip(*cases, strict=True)
    table, rows = own.table.with_facts(names, labels)
    table = table.take(rows[rows >= len(own.table)])
    own = replace(own, denied=np.column_stack([table.keys[table.arguments], table.label]))
    try:
        more = study(spool, table, _WRONG_TOKENS, 0, 0, own.language, where, 0)
    except InputError:  # they were found in other documents
        return own
    return _extended(own, more.shard, more.stating)


def denied_cells(own: Study, linked: Linked, pairs: Pairs) -> np.ndarray:
    """bool [bags, labels], NA first."""
    cells, bags = (
        np.zeros((len(pairs.firsts), 1 + len(own.table.labels)), bool),
        row_keys(*linked.links.keys[pairs.firsts].T),
    )
    for label in np.unique(own.denied[:, 2]):
        cells[:, 1 + label] = np.isin(bags, row_keys(*own.denied[own.denied[:, 2] == label, :2].T))
    return cells


def read_phrases(source: RowSource) -> Rows:
    rows, name = read_table(source, ("relation", "phrase")), source_name(source)
    require(len(rows.frame), f"{name} holds no phrases")
    for line, phrase in zip(rows.lines, rows.frame["phrase"], strict=True):
        if sorted(_SLOT.findall(phrase)) != ["head", "tail"]:
            problem = f"a phrase needs {{head}} and {{tail}} once each, unlike {phrase!r}"
            raise InputError.at(name, line, problem)
    return rows


def filled(phrase: str, ids: dict[str, str] | None = None, **names: str) -> Document:
    text, mentions = "", []
    for at, piece in enumerate(_SLOT.split(phrase)):
        if at % 2:
            mentions.append(
                (len(text), len(text) + len(names[piece]), None, (ids or {}).get(piece, ""))
            )
        text += names[piece] if at % 2 else piece
    return Document("phrase", text, tuple(mentions))


def _fillings(
    phrases: pd.DataFrame, table: Table, seed: int
) -> Iterator[tuple[str, str, dict[str, str]]]:
    rng, numbers = (
        np.random.default_rng(seed),
        {label_key(one): at for at, one in enumerate(table.labels)},
    )
    for relation, phrase in phrases.to_numpy():
        facts = table.arguments[table.label == numbers.get(label_key(relation), -1)]
        if len(facts):
            heads, tails = (
                table.described(rng.choice(np.unique(side), _FILLINGS))["name"] for side in facts.T
            )
            for head, tail in zip(heads, tails, strict=True):
                yield relation, phrase, {"head": head, "tail": tail}


def with_phrases(own: Study, phrases: pd.DataFrame, seed: int) -> Study:
    """Each phrase with names that hold its roles, as a fact about two made-up entities.

    About the table's own, it would excuse their real passages from stating anything.
    """
    documents, pairs, labels = [], [], []
    for number, (relation, phrase, names) in enumerate(_fillings(phrases, own.taught, seed)):
        ids = {role: f"phrase:{number}:{role}" for role in names}
        documents.append(filled(phrase, ids, **names))
        pairs.append([*ids.values()])
        labels.append(relation)
    if not documents:
        return own
    table, shard = own.table.with_facts(pairs, labels, ID)[0], Shard.of(documents)
    own = replace(own, table=table, hidden=np.pad(own.hidden, (0, len(documents))))
    return _extended(own, shard, np.arange(len(shard.text.windows) - 1))
