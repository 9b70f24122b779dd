"""A table of docs/results.md: every command and its Python call, on three sizes of input.

The text is GIDS's web biographies. A larger input holds copies whose capitalised words are
enciphered, so that names, pairs and facts grow with it.
"""

import argparse
import os
import random
import re
import string
import tempfile
from pathlib import Path

import pandas as pd
from timing import dsie, timed

from dsie_torch.io.tables import write_table

SIZES = {"tiny": 0.02, "usual": 1, "ten times": 10}
# The rows of GIDS in each file of the usual size.
ROWS = {
    "rows.tsv": 75_000,
    "docs.txt": 30_000,
    "few.txt": 3_000,
    "short.txt": 300,
    "tagged.conll": 300,
}
# name: the command's keys, and the same job in Python
JOBS = {
    "`train`": (
        "train data.train=rows.tsv out=trained",
        "train(prepare(DataSettings('rows.tsv')))",
    ),
    "`predict`": (
        "predict model_dir=trained/model input=rows.tsv output=scores.jsonl",
        "predict(RelationModel.load('trained/model'), 'rows.tsv', 'api.jsonl')",
    ),
    "`evaluate`": (
        "evaluate model_dir=trained/model data.test=rows.tsv out=first",
        "evaluate(RelationModel.load('trained/model'), 'rows.tsv')",
    ),
    "`compare`": ("compare runs=[first,second] out=compared", "compare(['first', 'second'])"),
    "`extract`": (
        "extract docs=short.txt facts=facts.csv out=extracted",
        "extract('short.txt', 'facts.csv')",
    ),
    "`extract model_dir=`": (
        "extract docs=short.txt model_dir=extracted/model out=applied",
        "Extractor.load('extracted/model').extract('short.txt')",
    ),
    "`score`": ("score run=extracted labelled=all.csv", "score('extracted', 'all.csv')"),
    "`extract task=types`": (
        "extract task=types docs=few.txt facts=types.csv out=typed",
        "extract_types('few.txt', 'types.csv')",
    ),
    "`expand`": (
        "expand docs=docs.txt seeds=seeds.csv cache=index out=expanded",
        "expand('docs.txt', 'seeds.csv', cache='api-index')",
    ),
    "`tag train=`": ("tag train=tagged.conll out=tagger", "Tagger.fit('tagged.conll')"),
    "`tag docs=`": (
        "tag model_dir=tagger/model docs=few.txt out=tagged",
        "Tagger.load('tagger/model').tag('few.txt')",
    ),
}
SCRIPT = """
import time
from dsie_torch import {names}
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""


def enciphered(lines, copy):
    letters = string.ascii_lowercase
    cipher = str.maketrans(letters, "".join(random.Random(copy).sample(letters, len(letters))))
    text = "\n".join(lines).replace("/m/", f"/{copy}/")
    if copy:
        text = re.sub(r"(?<=[A-Z])[a-z]{3,}", lambda word: word[0].translate(cipher), text)
    return text.split("\n")


def write_inputs(folder, lines, size):
    wanted = {name: max(int(count * size), 10) for name, count in ROWS.items()}
    copies = range(-(-max(wanted.values()) // len(lines)))
    lines = [line for copy in copies for line in enciphered(lines, copy)][: wanted["rows.tsv"]]
    (folder / "rows.tsv").write_text("\n".join(lines))
    rows = pd.DataFrame(
        [line.removesuffix("###END###").split("\t")[2:6] for line in lines[: wanted["docs.txt"]]],
        columns=["head", "tail", "relation", "text"],
    )
    for name in ("docs.txt", "few.txt", "short.txt"):
        (folder / name).write_text("\n\n".join(rows["text"][: wanted[name]]).replace("_", " "))
    with (folder / "tagged.conll").open("w") as stream:
        for row in rows[: wanted["tagged.conll"]].itertuples():
            for word in row.text.split():
                kind = {row.head: "PER", row.tail: "OTHER"}.get(word)
                for place, part in enumerate(filter(None, word.split("_"))):
                    print(part, f"{'BI'[place > 0]}-{kind}" if kind else "O", file=stream)
            print(file=stream)
    facts = rows[rows["relation"] != "NA"].drop(columns="text").drop_duplicates()
    write_table(facts, folder / "all.csv")
    write_table(facts := facts[::2], folder / "facts.csv")
    names = pd.concat([facts["head"], facts["tail"]]).str.replace("_", " ")
    kinds = ["person"] * len(facts) + facts["relation"].tolist()
    write_table(pd.DataFrame({"entity": names, "type": kinds}), folder / "types.csv")
    write_table(pd.DataFrame({"entity": names[: len(facts)][:300]}), folder / "seeds.csv")


def command(folder, keys):
    if keys.startswith("compare"):
        dsie(
            "train",
            "model=multir",
            "data.train=rows.tsv",
            "data.test=rows.tsv",
            "out=second",
            cwd=folder,
        )
    return timed("-m", "dsie_torch", *keys.split(), cwd=folder)


def measure(folder, keys, call):
    whole = command(folder, keys)
    names = ", ".join(re.findall(r"(?<![.\w'])([A-Za-z_]+)[.(]", call))
    python = timed("-c", SCRIPT.format(names=names, call=call), cwd=folder)
    costs = whole, python._replace(seconds=float(python.output.split()[-1]))
    return " | ".join(f"{cost.seconds:.1f} s, {cost.gigabytes:.1f} GB" for cost in costs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--sizes", nargs="+", default=list(SIZES), choices=SIZES)
    parser.add_argument("--jobs", default="", help="a regular expression for their names")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    lines = [
        line.strip()
        for part in ("train", "test")
        for line in (options.data / f"gids/{part}.tsv").read_text().strip().split("\n")
    ]
    jobs = {name: job for name, job in JOBS.items() if re.search(options.jobs, name)}
    with tempfile.TemporaryDirectory() as folder:  # compile the kernels
        write_inputs(Path(folder), lines, SIZES["tiny"])
        for keys, _ in jobs.values():
            command(folder, keys)
    print("| Job |", *(f"{size}: command | Python |" for size in options.sizes))
    print("|---" * (1 + 2 * len(options.sizes)) + "|")
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, size) for size in options.sizes]
        for folder in folders:
            folder.mkdir()
            write_inputs(folder, lines, SIZES[folder.name])
        # A job's sizes run one after another, since a shared machine's speed drifts.
        for name, job in jobs.items():
            cells = [measure(folder, *job) for folder in folders]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
