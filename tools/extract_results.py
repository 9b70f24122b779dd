"""The figures of docs/extract.md: time `dsie extract` on the news, and draw facts to judge."""

import argparse
import os
import time
import zlib
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed
from timing import dsie, regex_pass

from dsie_torch.io.decoding import open_text
from dsie_torch.io.tables import read_table, write_table

COLUMNS = ("head", "relation", "tail", "score", "in_kb", "sentence")


def split(file, kept):
    """Write the table without a tenth of its pairs, and return their facts."""
    table = read_table(file, COLUMNS[:3]).frame
    pairs = table[["head", "tail"]].to_numpy()
    hidden = np.array([zlib.crc32("|".join(sorted(pair)).encode()) % 10 == 0 for pair in pairs])
    write_table(table[~hidden], kept)
    return table[hidden].drop_duplicates()


def samples(facts, folder, seed):
    new = facts[facts["in_kb"] == "False"].reset_index(drop=True).reset_index(names="rank")
    for best in (1_000, 10_000):
        chosen = new[:best].sample(100, random_state=seed).sort_index()
        write_table(chosen, folder / f"sample-of-{best}.csv")
    write_table(
        new.groupby("relation").head(20).sort_values(["relation", "rank"]), folder / "best-20.csv"
    )


def spacy_rate(pipeline, file):
    """Characters a second, for names alone, once the pipeline is loaded."""
    import spacy

    with open_text(file) as stream:
        lines = [line for line in stream.read(1_000_000).splitlines() if line]
    nlp, start = spacy.load(pipeline, enable="ner"), time.perf_counter()
    for _ in nlp.pipe(lines):
        pass
    return sum(map(len, lines)) / (time.perf_counter() - start)


def spacy_seconds(pipeline, files):
    """For all the text, from a sample that every core reads at once."""
    jobs = [delayed(spacy_rate)(pipeline, files[0])] * cpu_count()
    characters = 0
    for file in files:
        with open_text(file) as stream:
            characters += sum(map(len, stream))
    return characters / sum(Parallel(cpu_count())(jobs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--out", type=Path, default=Path("runs/extract-results"))
    parser.add_argument("--seed", type=int, default=0, help="of the samples")
    parser.add_argument("--spacy", help="a pipeline to compare with, such as en_core_web_sm")
    parser.add_argument("keys", nargs="*", help="further keys, such as lists=entities.csv")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    news, out = options.data / "news", options.out
    out.parent.mkdir(parents=True, exist_ok=True)
    hidden = split(news / "facts.csv", kept := out.with_suffix(".csv"))
    docs, tables = f"docs={news}/*.txt.zst", (f"facts={kept}", f"aliases={news}/aliases.csv")
    baseline = regex_pass(files := sorted(news.glob("*.txt.zst")))
    rows = {
        "Train and extract": dsie("extract", docs, *tables, f"out={out}", *options.keys),
        "Apply the saved model": dsie(
            "extract", docs, f"model_dir={out}/model", f"out={out}/again"
        ),
    }
    baseline = (baseline + regex_pass(files)) / 2  # a shared machine's speed drifts
    facts = read_table(out / "facts.csv", COLUMNS).frame.astype({"score": float})
    samples(facts, out, options.seed)
    print("| Run | Seconds | Regex passes | Peak GB |\n|---|---|---|---|")
    print(f"| One regex pass | {baseline:.1f} | 1 | |")
    for name, cost in rows.items():
        seconds, gigabytes, _ = cost
        print(f"| {name} | {seconds:.1f} | {seconds / baseline:.1f} | {gigabytes:.1f} |")
    if options.spacy:
        seconds = spacy_seconds(options.spacy, files)
        print(f"| spaCy's names, estimated | {seconds:.0f} | {seconds / baseline:.0f} | |")
    back = facts.merge(hidden).query("in_kb == 'False'")["score"]
    print(f"{len(back)} hidden facts are listed as new, {(back >= 0.5).sum()} of them from 0.5.")
    print(f"The samples to judge are in {out}.")


if __name__ == "__main__":
    main()
