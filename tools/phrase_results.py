"""The figures of docs/review.md on phrases: a few facts a relation, and an entailment model."""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from timing import dsie

from dsie_torch import Extractor, score
from dsie_torch.io.documents import Document
from dsie_torch.reading.entailment import ENTAILMENT, TAGGER
from dsie_torch.reading.examples import filled
from dsie_torch.reading.mentions import Shard
from dsie_torch.reading.pairs import document_pairs
from dsie_torch.reading.reader import Reader
from dsie_torch.reading.teachers import Entailment, PretrainedNames
from dsie_torch.table import NO_FACTS

TIMED = 300  # judgements, which stand for all


def measured(task, out, facts, keys):
    out.mkdir(parents=True, exist_ok=True)
    facts.to_csv(out / "facts.csv", index=False)
    inputs = f"docs={task}/docs.jsonl.zst", f"facts={out}/facts.csv"
    phrases, labelled = f"relations={task}/relations.csv", task / "labelled.jsonl"
    dsie("extract", *inputs, phrases, "scorer=encoder", *keys, f"out={out}/train")
    dsie("extract", f"docs={labelled}", f"model_dir={out}/train/model", f"out={out}/apply")
    return score(out / "apply", labelled)


def speeds(task, model):
    """Words a second of the saved model, and of entailment alone: every pair by every phrase."""
    texts = [json.loads(line)["text"] for line in (task / "labelled.jsonl").open(encoding="utf-8")]
    extractor, cpu = Extractor.load(model), torch.device("cpu")
    judge, reader = Entailment(ENTAILMENT, cpu), Reader(NO_FACTS, PretrainedNames(TAGGER, cpu))
    extractor.extract(["Compiled code is loaded on its first use."])
    times = [time.process_time()]
    extractor.extract(texts)
    times.append(time.process_time())
    linked = reader(Shard.of([Document("", text) for text in texts]))
    pairs = document_pairs(linked).firsts
    documents = linked.text.document_of(linked.found.start[pairs[:, 0]])
    questions = [
        (texts[at], filled(phrase, head=head, tail=tail).text)
        for at, head, tail in zip(documents, *map(linked.names, pairs.T), strict=True)
        for phrase in pd.read_csv(task / "relations.csv")["phrase"]
    ]
    times.append(time.process_time())
    judge(*np.random.default_rng(0).permutation(questions)[:TIMED].T.tolist())
    saved, names, some = np.diff([*times, time.process_time()])
    words = sum(len(text.split()) for text in texts)
    return words / saved, words / (names + some * len(questions) / TIMED)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--out", type=Path, default=Path("runs/phrase-results"))
    parser.add_argument("--facts", type=int, default=10, help="of each relation, at most")
    parser.add_argument("--draws", default="0,1,2", help="seeds")
    parser.add_argument("--without", help="a relation that gets no facts")
    parser.add_argument("keys", nargs="*", help="further keys, such as scorer.entailment=...")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    task = options.data / "gold" / "newswire"
    table = pd.read_csv(task / "facts.csv", keep_default_na=False)
    print("| Draw | F1 | Precision | Recall |\n" + "|---" * 4 + "|")
    for seed in options.draws.split(","):
        facts = table.sample(frac=1, random_state=int(seed)).groupby("relation").head(options.facts)
        facts = facts[facts["relation"] != options.without]
        own = measured(task, options.out / seed, facts, options.keys)
        print("| {} | {f1:.3f} | {precision:.3f} | {recall:.3f} |".format(seed, **own), flush=True)
    saved, alone = speeds(task, options.out / seed / "train" / "model")
    print(f"Words a second: {saved:.0f}, and {alone:.1f} by entailment alone: {saved / alone:.0f}x")


if __name__ == "__main__":
    main()
