"""The figures of docs/extract.md: train `dsie extract` on each task, and score it by its labels."""

import argparse
import os
from pathlib import Path

from timing import dsie

from dsie_torch import score

TASKS = "newswire", "wikipedia", "chemicals", "russian", "chinese"


def measured(task, out, keys):
    """The model sees the labelled documents' text, among the others, and never their facts."""
    files = {"docs": "docs.jsonl.zst", "facts": "facts.csv", "aliases": "aliases.csv"}
    inputs = [f"{key}={task / name}" for key, name in files.items() if (task / name).exists()]
    cost = dsie("extract", *inputs, *keys, f"out={out}/train")
    labelled = task / "labelled.jsonl"
    dsie("extract", f"docs={labelled}", f"model_dir={out}/train/model", f"out={out}/apply")
    own = score(out / "apply", labelled)
    shares = own["f1"], own["precision"], own["recall"], own["best"]["f1"], own["calibration_error"]
    return [*(f"{share:.3f}" for share in shares), f"{cost.seconds:.0f}", f"{cost.gigabytes:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("DSIE_DATA"))
    parser.add_argument("--out", type=Path, default=Path("runs/gold-results"))
    parser.add_argument("--tasks", default=",".join(TASKS))
    parser.add_argument("keys", nargs="*", help="further keys, such as scorer=encoder")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set DSIE_DATA")
    print("| Task | F1 | Precision | Recall | F1 at the best cut | Calibration error | s | GB |")
    print("|---" * 8 + "|")
    for name in options.tasks.split(","):
        cells = measured(options.data / "gold" / name, options.out / name, options.keys)
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
