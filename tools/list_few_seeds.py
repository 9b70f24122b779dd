"""A table of docs/results.md: lists from ten seeds a class, in small texts, with no settings.

A name is right if the answers have it in its class. A list that ends early is wrong from there on.
"""

import argparse
import json
import os
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from dsie_torch import expand
from dsie_torch.io.conll import read_conll
from dsie_torch.text.naming import name_key

DRUGS = [
    "aspirin",
    "cisplatin",
    "heparin",
    "morphine",
    "warfarin",
    "ibuprofen",
    "diazepam",
    "digoxin",
    "lidocaine",
    "tamoxifen",
]
# Relations whose tail is a person and whose head is a work, then others between or about people.
CREDITS = ("主演", "作者", "歌手", "导演", "作曲", "作词", "编剧", "制片人", "嘉宾", "主持人")
FAMILY = ("妻子", "丈夫", "父亲", "母亲")
DRAWS, COMMONEST = 5, 50


def table(path):
    return pd.read_csv(path, keep_default_na=False)


def drawn(counts):
    """Seeds at random from each class's commonest names."""
    random = np.random.default_rng(2019)
    pools = {
        label: [name for name, _ in own.most_common(COMMONEST)] for label, own in counts.items()
    }
    return [
        {label: random.choice(pool, 10, replace=False).tolist() for label, pool in pools.items()}
        for _ in range(DRAWS)
    ]


def conll(path):
    """Its documents, and each type's names with their counts."""
    counts = defaultdict(Counter)
    for sentence in read_conll(path):
        for start, end, label in sentence.spans:
            counts[label][" ".join(sentence.words[start:end])] += 1
    rows = re.sub(r" .*", "", path.read_text()).split("-DOCSTART-")
    return [re.sub(r"\n(?!\n)", " ", text).strip() for text in rows if text.strip()], counts


def news(data):
    lists = data / "gold/lists"
    answers = table(lists / "answers.csv").groupby("class")["entity"].agg(list).to_dict()
    yield "Reuters, given seeds", lists / "reuters.txt", [lists / "seeds.csv"], answers
    _, counts = conll(data / "conll2003/eng.train")  # the same text
    yield "Reuters, drawn seeds", lists / "reuters.txt", drawn(counts), answers
    docs, counts = conll(data / "conll2003/eng.testb")
    yield "CoNLL test-b, drawn seeds", docs, drawn(counts), counts


def drugs(data):
    facts, aliases = (table(data / f"gold/chemicals/{name}.csv") for name in ("facts", "aliases"))
    names = [*facts["head"], *aliases["alias"][aliases["entity"].isin(facts["head"])]]
    yield "Drugs", data / "gold/chemicals/docs.jsonl.zst", [{"drug": DRUGS}], {"drug": names}


def chinese(data):
    facts = table(data / "gold/chinese/facts.csv").to_numpy().tolist()
    people = Counter(tail for _, relation, tail in facts if relation in CREDITS)
    works = Counter(head for head, relation, _ in facts if relation in CREDITS)
    seeds = {
        label: [name for name, _ in own.most_common(10)]
        for label, own in (("person", people), ("work", works))
    }
    for line in (data / "gold/chinese/labelled.jsonl").read_text().splitlines():
        facts += [(f["head"][0], f["relation"], f["tail"][0]) for f in json.loads(line)["facts"]]
    answers = {
        "person": [tail for _, relation, tail in facts if relation in CREDITS + FAMILY]
        + [head for head, relation, _ in facts if relation in FAMILY],
        "work": [head for head, relation, _ in facts if relation in CREDITS],
    }
    for label, own in seeds.items():
        yield f"Chinese, {label}", data / "gold/chinese/docs.jsonl.zst", [{label: own}], answers


def precisions(docs, seeds, answers):
    rows = expand(docs, seeds, held_out=0).entities
    for label, own in rows.groupby("class"):
        true = {name_key(name) for name in answers[label]}
        right = [name_key(name) in true for name in own["entity"][~own["is_seed"]]]
        yield sum(right[:100]) / 100, sum(right[:200]) / 200, len(right)


def main():
    tasks = {task.__name__: task for task in (news, drugs, chinese)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=[*tasks])
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    print("| Task | Best 100 | Best 200 | Names in a list |\n|---|---|---|---|")
    for task in options.tasks:
        for name, docs, draws, answers in tasks[task](options.data):
            rows = [row for seeds in draws for row in precisions(docs, seeds, answers)]
            first, second, sizes = np.transpose(rows)
            cells = f"{first.mean():.2f} | {second.mean():.2f} | {np.median(sizes):,.0f}"
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
