"""A table of docs/results.md: F1 on CoNLL-2003 by training size and by kind of list.

Run `tools/list_results.py` first, or give the `entities.csv` of any `dsie expand` run.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

from dsie_torch import Tagger

SIZES = (9_268, 23_385, 46_816, 92_921, 203_621)
TYPES = {"four": None, "three": ["LOC", "ORG", "PER"]}


def f1(train, test, lists, size, types):
    return 100 * Tagger.fit(train, lists, train_tokens=size, types=types).evaluate(test)["f1"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--lists", type=Path, default=Path("runs/lists/entities.csv"))
    parser.add_argument("--test", choices=["eng.testa", "eng.testb"], default="eng.testb")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--types", choices=TYPES, nargs="+", default=list(TYPES))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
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
