"""The figures of docs/extract.md for a table of 67 facts about companies, on Reuters' news."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dsie_torch import DNMAR_AUTO, extract
from dsie_torch.io.tables import write_table
from dsie_torch.text.naming import name_key

FACT = ["head", "relation", "tail"]
LEGAL = r"^The |(,| &)? (Inc\.|Corporation|Company|Co\.)$"
RUNS = "whole", "another-seed", "one-relation", "phrases", "short-names", "half", "wide"


def alike(one, other):
    """`Skype` is `Skype Technologies`."""
    return name_key(one).startswith(name_key(other)) or name_key(other).startswith(name_key(one))


def holds(rows, head, relation, tail):
    rows = rows.query("score >= 0.5 and relation == @relation")
    head = head.removeprefix("The ").split(",")[0].split()[0]
    return any(alike(head, a) and alike(tail, b) for a, b in rows[["head", "tail"]].to_numpy())


def half(run, table):
    hidden = table["head"].isin(table["head"].unique()[1::2])
    facts, others = run(table[~hidden]).facts, table[hidden]
    back = pd.Series([holds(facts, *fact) for fact in others[FACT].to_numpy()], others["relation"])
    return back.groupby("relation").agg(["sum", "size"]).T.to_dict("list")


def wide(run, table):
    cells = np.argwhere(table.iloc[:, 1:] != "")
    blanked, given = np.random.default_rng(0).permutation(cells)[: len(cells) // 3], table.copy()
    for row, column in blanked:
        given.iloc[row, 1 + column] = ""
    filled = run(given).filled().table
    return [(table.iloc[row, 1 + at], filled.iloc[row, 1 + at]) for row, at in blanked]


def listed(result, sentences, file):
    new = result.facts.query("score >= 0.5 and not in_kb")
    write_table(new.groupby("relation").head(30).sort_values("relation", kind="stable"), file)
    right = [
        holds(result.extractor.extract([row.text], skim=False).facts, *row[2:5]) == row.stated
        for row in sentences.itertuples()
    ]
    return {
        **new["relation"].value_counts().to_dict(),
        "sentences": "".join(".x"[not own] for own in right),
    }


def measured(name, data, out, workers):
    folder = data / "analyst"
    table = pd.read_csv(folder / "facts.csv")

    def run(facts, **more):
        return extract(data / "news/reuters_2006_2013.txt.zst", facts, workers=workers, **more)

    if name == "half":
        return half(run, table)
    if name == "wide":
        return wide(run, pd.read_csv(folder / "wide.csv", dtype=str, keep_default_na=False))
    if name == "short-names":
        table["head"] = table["head"].str.replace(LEGAL, "", regex=True)
    result = run(
        table.query("relation == 'CEO'") if name == "one-relation" else table,
        recipe=replace(DNMAR_AUTO, seed=int(name == "another-seed")),
        relations=folder / "relations.csv" if name == "phrases" else None,
    )
    return listed(result, pd.read_csv(folder / "sentences.csv"), out / f"best-{name}.csv")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--out", type=Path, default=Path("runs/small-table-results"))
    parser.add_argument("--runs", default=",".join(RUNS))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.runs.split(","):
        print(name, measured(name, options.data, options.out, options.workers), flush=True)


if __name__ == "__main__":
    main()
