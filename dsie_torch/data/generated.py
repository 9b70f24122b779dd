"""A generated corpus with planted truth, for trying things out. It says nothing about real text.

Some facts are missing from the table, and some are never stated in the text.
"""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# relation: (head type, tail type, ways to state it)
_RELATIONS = {
    "born_in": ("person", "city", (
        "{h} was born in {t}", "{h}, a native of {t}, {did}", "{h}, who was born in {t}, {did}",
        "{t}, the birthplace of {h}, drew a crowd", "{t}-born {h} {did}",
    )),
    "lives_in": ("person", "city", (
        "{h} lives in {t}", "{h}, a resident of {t}, {did}", "{h} {did} at home in {t}",
        "{t} resident {h} {did}", "{h} has settled in {t}",
    )),
    "works_for": ("person", "company", (
        "{h}, an analyst at {t}, {did}", "{h} works for {t}", "{t} spokesman {h} {did}",
        "{t} has hired {h}", "{h}, a senior engineer with {t}, {did}",
    )),
    "founded_by": ("company", "person", (
        "{t} founded {h}", "{h} was set up by {t}", "{t}, the founder of {h}, {did}",
        "{h} co-founder {t} {did}",
    )),
    "based_in": ("company", "city", (
        "{h}, based in {t}, {did}", "{t}-based {h} {did}", "{h} has its headquarters in {t}",
        "{h} {did} at its head office in {t}",
    )),
}  # fmt: skip
_NEUTRAL = {
    ("person", "city"): ("{h} flew to {t}", "{h} {did} during a visit to {t}",
        "the mayor of {t} wrote to {h}", "{h} has never seen {t}"),
    ("person", "company"): ("{h} sued {t}", "{t} ignored a letter from {h}",
        "{h} sold some shares in {t}", "{h}, a critic of {t}, {did}"),
    ("company", "person"): ("{h} turned down {t}", "{t} wrote a book about {h}",
        "{h} declined to answer {t}"),
    ("company", "city"): ("{h} lost a contract in {t}", "the council of {t} fined {h}",
        "{h} {did} at a fair near {t}"),
}  # fmt: skip
_DID = ("declined to comment", "announced a plan", "won a prize", "denied the report", "spoke out")
_OPENINGS = ("", "", "", "last year, ", "as expected, ", "the paper says that ", "meanwhile, ")
_ENDINGS = (".", ".", ".", ", officials said.", ", according to a filing.", ", a source added.")
_SYLLABLES = [start + end for start in "bdfgklmnprstvz" for end in ("a", "e", "i", "o", "an", "or")]
_SUFFIXES = {"city": ("ton", "burg", "ville", "ford"), "company": (" Labs", " Group", " Motors")}

MISSING_FROM_TABLE, MISSING_FROM_TEXT = 0.35, 0.1


class Pair(NamedTuple):
    head: str
    tail: str
    types: tuple[str, str]
    relation: str | None  # the planted truth
    in_table: bool
    sentences: list[tuple[str, bool]]  # each with whether it states the relation


def _name(rng: random.Random, kind: str) -> str:
    first, second = ("".join(rng.choices(_SYLLABLES, k=size)).capitalize() for size in (2, 3))
    return f"{first} {second}" if kind == "person" else second + rng.choice(_SUFFIXES[kind])


def _sentence(rng: random.Random, forms: tuple[str, ...], head: str, tail: str) -> str:
    core = rng.choice(forms).format(h=head, t=tail, did=rng.choice(_DID))
    text = rng.choice(_OPENINGS) + core + rng.choice(_ENDINGS)
    return text[0].upper() + text[1:]


def generate_pairs(count: int, seed: int) -> Iterator[Pair]:
    rng = random.Random(seed)
    sizes = {"person": count // 2, "company": count // 6, "city": count // 12}
    names = {kind: [_name(rng, kind) for _ in range(size + 5)] for kind, size in sizes.items()}
    seen: set[frozenset[str]] = set()
    while len(seen) < count:
        relation = rng.choice(list(_RELATIONS))
        head_type, tail_type, forms = _RELATIONS[relation]
        head, tail = rng.choice(names[head_type]), rng.choice(names[tail_type])
        if frozenset((head, tail)) in seen:
            continue
        seen.add(frozenset((head, tail)))
        related = rng.random() < 0.4
        stated = related and rng.random() > MISSING_FROM_TEXT
        states = [
            stated and (n == 0 or rng.random() < 0.5) for n in range(rng.choice((1, 1, 2, 4)))
        ]
        neutral = _NEUTRAL[head_type, tail_type]
        sentences = [(_sentence(rng, forms if yes else neutral, head, tail), yes) for yes in states]
        in_table = related and rng.random() > MISSING_FROM_TABLE
        yield Pair(
            head, tail, (head_type, tail_type), relation if related else None, in_table, sentences
        )


def _rows(pair: Pair, distant: bool) -> Iterator[dict]:
    for text, states in pair.sentences:
        row: dict = {"text": text}
        for role, name, kind in zip("ht", pair[:2], pair.types, strict=True):
            match = re.search(rf"\b{name}\b", text)
            assert match
            row[role] = {"name": name, "pos": match.span()} | ({"type": kind} if distant else {})
        if distant:
            yield row | {"relation": pair.relation if pair.in_table else "NA"}
        else:
            yield row | {"anno_relation_list": [pair.relation if states else "NA"]}


def write_instances(folder: Path, pairs: int = 3000) -> dict[str, str]:
    """Write OpenNRE files: `train` with distant labels, `dev` and `test` with the planted ones."""
    paths = {}
    for seed, split in enumerate(("train", "dev", "test")):
        distant = split == "train"
        chosen = generate_pairs(pairs if distant else pairs // 5, seed)
        lines = [json.dumps(row) + "\n" for pair in chosen for row in _rows(pair, distant)]
        path = folder / f"{split}.jsonl"
        path.write_text("".join(lines), encoding="utf-8")
        paths[split] = str(path)
    return paths
