"""An entailment model judges pairs of names by the relations' phrases, and its facts are taught.

They join the table of a study, so the reader learns them, and their names, as it learns the user's.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from dsie_torch.encoding.settings import EncoderSettings
from dsie_torch.errors import require
from dsie_torch.io.documents import Document
from dsie_torch.nn.model import usable_device
from dsie_torch.reading.examples import filled
from dsie_torch.reading.learning import finder_for
from dsie_torch.reading.matching import match
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.pairs import document_pairs
from dsie_torch.reading.reader import Linked, Reader
from dsie_torch.reading.study import Study, excerpts
from dsie_torch.reading.teachers import Entailment, PretrainedNames
from dsie_torch.table import label_key

TOKENS = 50_000  # that are read around the table's pairs, and again elsewhere, at most
ENTAILMENT, TAGGER = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "dslim/bert-base-NER"
_MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
_JUDGEMENTS, _ENOUGH = 6_000, 40  # in all; and facts of a relation whose names meet
_BETWEEN, _APART, _AROUND = 3, 60, 30  # names and tokens between a pair, and tokens beside it
_RECOGNISED = 0.5  # of the table's names, the share that the tagger must find to be used
_USUAL = 0.25  # of a role's names, the share from which their type may take it
_CUTS, _MISSED = (0.1, 0.5), 0.3  # the bar's limits; the share of the table's facts below it
# Names that mean nothing, so that only the phrase tells their type.
_NOBODIES = "Tavor", "Merlan", "Kesmond", "Orvila", "Nuvik", "Halden", "Solmar", "Bresca"


def _types(linked: Linked) -> np.ndarray:
    return np.array([*linked.found.type_names, ""])[linked.mentions.type]


def _roles(linked: Linked, reader: Reader, phrases: pd.Series, label: int) -> np.ndarray:
    """bool [sides, mentions] It may be the relation's head, or its tail.

    An entailment model also agrees that a company lives in its city.
    """
    table, types, entities = linked.table, _types(linked), linked.links.entities
    held = np.array([np.isin(entities, side) for side in table.arguments[table.label == label].T])
    once = ~pd.Series(entities).duplicated().to_numpy()
    pairs = [*zip(_NOBODIES, np.roll(_NOBODIES, 1), strict=True)]
    texts = [
        filled(phrase, head=head, tail=tail).text for phrase in phrases for head, tail in pairs
    ]
    tried = reader(Shard.of([Document("phrase", text) for text in texts]))
    names = np.array(tried.names(np.arange(len(tried.found))), str)
    meant = np.array(pairs)[tried.text.document_of(tried.found.start) % len(pairs)].T
    for side, own in enumerate(held):
        seen = pd.Series([*types[own & once], *_types(tried)[names == meant[side]]])
        shares = seen.value_counts(normalize=True)
        own |= np.isin(types, shares.index[shares >= _USUAL]) if len(seen) else True
    return held


def _questions(
    linked: Linked, reader: Reader, windows: np.ndarray, phrases: pd.DataFrame
) -> pd.DataFrame:
    """Those most worth asking: of the closest names, and about as many for each phrase."""
    text, found, table = linked.text, linked.found, linked.table
    pairs = document_pairs(linked).firsts
    start, end = found.start[pairs].min(axis=1), found.end[pairs].max(axis=1)
    between = np.abs(np.diff(pairs)[:, 0]) - 1
    near = (between <= _BETWEEN) & (end - start <= _APART)
    near &= np.isin(text.window_of(start), windows)
    opens = np.maximum(text.sentence_offsets[text.sentence_of(start)], start - _AROUND)
    closes = np.minimum(text.sentence_offsets[text.sentence_of(end - 1) + 1], end + _AROUND)
    distance = between + _BETWEEN * (text.sentence_of(end - 1) - text.sentence_of(start))
    labels, parts = {label_key(one): at for at, one in enumerate(table.labels)}, []
    for key, own in phrases.groupby(phrases["relation"].map(label_key)):
        heads, tails = _roles(linked, reader, own["phrase"], label := labels.get(str(key), -1))
        at = np.flatnonzero(near & heads[pairs[:, 0]] & tails[pairs[:, 1]])
        at = at[np.lexsort(((end - start)[at], distance[at]))]
        rows = {"pair": at, "distance": distance[at], "turn": np.arange(len(at)), "label": label}
        parts.append(pd.DataFrame(rows).merge(own, "cross"))
    rows = pd.concat(parts).sort_values(["distance", "turn"], kind="stable").head(_JUDGEMENTS)
    at = rows["pair"].to_numpy()
    heads, tails = (
        map(text.spell, found.start[side], found.end[side], strict=True) for side in pairs[at].T
    )
    return rows.assign(
        passage=[*map(text.spell, opens[at], closes[at], strict=True)],
        claim=[
            filled(phrase, head=head, tail=tail).text
            for phrase, head, tail in zip(rows["phrase"], heads, tails, strict=True)
        ],
        head=linked.described(pairs[at, 0])["label"].to_numpy(),
        tail=linked.described(pairs[at, 1])["label"].to_numpy(),
        listed=table.row_of(linked.links.entities[pairs[at]], rows["label"].to_numpy()) >= 0,
    )


def _entailed(judged: pd.DataFrame) -> pd.DataFrame:
    """A phrase is narrower than its relation, so the table's own facts may lower the bar."""
    facts = judged.groupby(["head", "relation", "tail", "listed"], as_index=False)["chance"].max()
    cuts = facts[facts["listed"]].groupby("relation")["chance"].quantile(_MISSED).clip(*_CUTS)
    return facts[facts["chance"] >= cuts.reindex(facts["relation"], fill_value=_CUTS[1]).to_numpy()]


def _sampled(own: Study, windows: np.ndarray) -> np.ndarray:
    windows = np.random.default_rng(0).permutation(windows)
    return windows[np.diff(own.shard.text.windows)[windows].cumsum() <= TOKENS]


def _judged(judge: Entailment, rows: pd.DataFrame, progress: bool) -> pd.DataFrame:
    asked = rows[["passage", "claim"]].drop_duplicates()
    asked = asked.assign(chance=judge(asked["passage"], asked["claim"], progress))
    return rows.merge(asked)


def _recognises(linked: Linked) -> bool:
    known = linked.table.popularity[linked.links.entities] > 0
    found = pd.Series(_types(linked) != "")[known].groupby(linked.links.entities[known]).any()
    return bool(found.mean() >= _RECOGNISED)


def lacking_facts(own: Study, phrases: pd.DataFrame) -> pd.DataFrame | None:
    """The phrases of any relations that need a teacher. The others' facts teach them better."""
    matches, table = match(own.shard.text, own.table, own.trust.any_case), own.table
    met = matches.entity[matches.meetings]
    stated = table.facts_of(np.unique(np.vstack([met, met[:, ::-1]]), axis=0)).sum(axis=0)
    enough = [label_key(table.labels[at]) for at in np.flatnonzero(stated >= _ENOUGH)]
    phrases = phrases[~phrases["relation"].map(label_key).isin(enough)]
    return phrases if len(phrases) else None


def with_entailed(
    own: Study,
    phrases: pd.DataFrame,
    settings: EncoderSettings,
    finder: nn.Module | None,
    linker: nn.Module | None,
    seed: int,
    device: str | None,
    progress: bool,
) -> tuple[Study, dict[str, Any]]:
    """And what was taught, for the metrics."""
    english, place = own.language == "en", usable_device(device or "cpu")
    require(
        english or settings.entailment,
        f"the default entailment model reads English, and the text's language is {own.language}. "
        f"Name one that reads it, such as scorer.entailment={_MULTILINGUAL}, or leave out "
        "relations=. If the text is English, give language=en",
    )
    judge = Entailment(name := settings.entailment or ENTAILMENT, place)
    others = np.setdiff1d(own.windows, own.stating)
    chosen = np.union1d(_sampled(own, own.stating), _sampled(own, others))
    shard, middles = excerpts(own.shard, chosen)
    wanted = finder is None and not shard.marked.all()
    tagger = (settings.tagger or TAGGER * english) if wanted else None
    reader = Reader(
        own.taught, PretrainedNames(tagger, place) if tagger else finder, linker, own.trust
    )
    linked = reader(shard)
    if wanted and not (tagger and _recognises(linked)):  # names of another kind, such as drugs
        tagger, reader = (
            None,
            reader.replacing(finder=finder_for(own, None, seed, device, progress).eval()),
        )
        linked = reader(shard)
    asked = _questions(linked, reader, shard.text.window_of(middles), phrases)
    facts = _entailed(_judged(judge, asked, progress))
    table, rows = own.table.with_facts(facts[["head", "tail"]].to_numpy(), [*facts["relation"]])
    hidden = np.pad(own.hidden, (0, len(table) - len(own.table)))
    hidden[rows] = False  # they were found without the table
    if tagger:
        table = table.with_names(linked.mentions.entity_names)
    taught = {
        "model": name,
        "tagger": tagger,
        "judged": len(asked),
        "facts": facts.loc[~facts["listed"], "relation"].value_counts().to_dict(),
    }
    return replace(own, table=table, hidden=hidden, stating=np.union1d(own.stating, chosen)), taught
