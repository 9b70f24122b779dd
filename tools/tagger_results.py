"""A table of docs/results.md: F1 on CoNLL-2003 by training size and by kind of list.

Run `tools/list_results.py` first, or give the `entities.csv` of any `dsie expand` run.
With `--dictionary`, the table of taggers that learn from a dictionary and raw text.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import pandas as pd

from dsie_torch import Tagger
from dsie_torch.io.conll import read_conll

SIZES = (9_268, 23_385, 46_816, 92_921, 203_621)
TYPES = {"four": None, "three": ["LOC", "ORG", "PER"]}


def f1(train, test, lists, size, types):
    return 100 * Tagger.fit(train, lists, train_tokens=size, types=types).evaluate(test)["f1"]


def drawn_names(train, share=0.4):
    """A random share of a file's distinct names, each with its commonest type."""
    rows = [(k, " ".join(one.words[a:b])) for one in read_conll(train) for a, b, k in one.spans]
    names = pd.DataFrame(rows, columns=["class", "entity"]).value_counts().reset_index()
    names = names[~names["entity"].str.lower().duplicated()]
    return names[["class", "entity"]].sample(frac=share, random_state=0)


def from_dictionaries(data):
    lists, conll = data / "gold/lists", data / "conll2003"
    abstracts = read_conll(lists / "abstracts.conll")
    half = len(abstracts) // 2
    halves = {"abstracts": abstracts, "first": abstracts[:half], "second": abstracts[half:]}
    news = {"eng.testa": conll / "eng.testa"}
    for names, docs, tests in (
        (lists / "dictionary.csv", "abstracts.txt", halves),
        (drawn_names(conll / "eng.train"), "reuters.txt", news),
    ):
        tagger = Tagger.fit(lists=names, docs=lists / docs)
        for name, test in tests.items():
            scores = "{precision:.3f} | {recall:.3f} | {f1:.3f}".format(**tagger.evaluate(test))
            print(f"| {name} | {scores} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--lists", type=Path, default=Path("runs/lists/entities.csv"))
    parser.add_argument("--test", choices=["eng.testa", "eng.testb"], default="eng.testb")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--types", choices=TYPES, nargs="+", default=list(TYPES))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--dictionary", action="store_true")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    if options.dictionary:
        from_dictionaries(options.data)
        return
    if not options.lists.is_file():
        parser.error(f"{options.lists} is missing: run tools/list_results.py first")
    files = options.data / "conll2003/eng.train", options.data / "conll2003" / options.test
    lists = None, options.data / "news/seeds.csv", options.lists
    print("| Types | Training tokens | No list | Seed list | Grown list | Gain |")
    print("|---|---|---|---|---|---|")
    with ProcessPoolExecutor(options.jobs) as pool:
        rows = {
            (types, size): [pool.submit(f1, *files, one, size, TYPES[types]) for one in lists]
            for types, size in product(options.types, options.sizes)
        }
        for (types, size), jobs in rows.items():
            scores = [job.result() for job in jobs]
            cells = " | ".join(f"{score:.2f}" for score in scores)
            print(f"| {types} | {size:,} | {cells} | {scores[2] - scores[0]:+.2f} |", flush=True)


if __name__ == "__main__":
    main()
