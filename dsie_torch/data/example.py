"""Generated files of every kind that the commands read, for trying them out."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from dsie_torch.data.generated import Pair, generate_pairs, write_instances
from dsie_torch.io.tables import write_table

_SPLITS = ("train", "dev", "test")
FILES = (
    *("docs", "facts.csv", "seeds.csv", "types.csv"),
    *(f"{split}.{kind}" for split in _SPLITS for kind in ("jsonl", "conll")),
)
_SENTENCES_A_DOCUMENT, _SEEDS_A_CLASS = 5, 40


def _conll(pairs: Iterator[Pair]) -> Iterator[str]:
    for pair in pairs:
        kinds = dict(zip(pair[:2], pair.types, strict=True))
        for text, _ in pair.sentences:
            for piece in re.findall(rf"{pair.head}\b|{pair.tail}\b|\w+|\S", text):
                for place, word in enumerate(piece.split()):
                    tag = f"{'I' if place else 'B'}-{kinds[piece]}" if piece in kinds else "O"
                    yield f"{word} {tag}\n"
            yield "\n"


def write_example(folder: Path, pairs: int = 3000, seed: int = 0) -> list[Pair]:
    """Documents with incomplete tables of their facts and names. Returns the planted truth."""
    truth = list(generate_pairs(pairs, seed))
    sentences = [text for pair in truth for text, _ in pair.sentences]
    random.Random(seed).shuffle(sentences)
    step = _SENTENCES_A_DOCUMENT
    documents = (" ".join(sentences[at : at + step]) for at in range(0, len(sentences), step))
    (folder / "docs").mkdir(parents=True, exist_ok=True)
    (folder / "docs" / "news.txt").write_text("\n\n".join(documents) + "\n", encoding="utf-8")
    facts = [(pair.head, pair.relation, pair.tail) for pair in truth if pair.in_table]
    write_table(pd.DataFrame(facts, columns=["head", "relation", "tail"]), folder / "facts.csv")
    kinds = {name: kind for pair in truth for name, kind in zip(pair[:2], pair.types, strict=True)}
    names = pd.DataFrame(kinds.items(), columns=["entity", "type"])
    write_table(names[::2], folder / "types.csv")
    seeds = names.groupby("type").head(_SEEDS_A_CLASS).rename(columns={"type": "class"})
    write_table(
        seeds[["class", "entity"]].sort_values("class", kind="stable"), folder / "seeds.csv"
    )
    return truth


def write_labelled(folder: Path) -> None:
    """Instance files for `train`, and tagged sentences for `tag` and for typing."""
    write_instances(folder)
    for seed, split in enumerate(_SPLITS, start=1):
        lines = _conll(generate_pairs(200, seed))
        (folder / f"{split}.conll").write_text("".join(lines), encoding="utf-8")
