"""A table of docs/results.md: `dsie expand` as a multiple of one regex tokenising pass."""

import argparse
import os
import tempfile
from pathlib import Path

import pandas as pd
from timing import dsie, regex_pass


def expand(*keys):
    return dsie("expand", *keys)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--docs", default="news/*.txt.zst", help="a glob under --data")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    files, seeds = sorted(options.data.glob(options.docs)), options.data / "news/seeds.csv"
    with tempfile.TemporaryDirectory() as scratch:
        half, narrow = Path(scratch, "half.csv"), Path(scratch, "narrow.csv")
        pd.read_csv(seeds, keep_default_na=False)[::2].to_csv(half, index=False)
        pd.read_csv(Path(__file__).with_name("narrow_seeds.csv"))[:10].to_csv(narrow, index=False)
        keys = f"docs={options.data / options.docs}", f"cache={scratch}/index", f"out={scratch}/out"
        # Compile the kernels, on text of its own so that the first timed run finds no index.
        expand(f"docs={min(files, key=os.path.getsize)}", f"seeds={seeds}", *keys[1:2], keys[2])
        baseline = regex_pass(files)
        rows = {
            "Raw files to lists": expand(*keys, f"seeds={seeds}"),
            "Again, with half the seeds": expand(*keys, f"seeds={half}"),
            "Again, with ten seeds": expand(*keys, f"seeds={narrow}"),
            "Again, `ranking=paper`": expand(*keys, f"seeds={seeds}", "ranking=paper"),
        }
    print("| Run | Seconds | Regex passes | Peak GB |\n|---|---|---|---|")
    print(f"| One regex pass | {baseline:.1f} | 1 | |")
    for name, (seconds, memory, _) in rows.items():
        print(f"| {name} | {seconds:.1f} | {seconds / baseline:.2f} | {memory:.2f} |")


if __name__ == "__main__":
    main()
