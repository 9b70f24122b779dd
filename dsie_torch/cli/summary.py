"""The short table that ends a run."""

import sys
from typing import Any


def print_rows(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def print_notes(path: str, notes: dict[str, int]) -> None:
    for note, count in notes.items():
        print(f"note: {path}: {note}: {count:,}", file=sys.stderr)


def print_metrics(metrics: dict[str, Any], folder: object) -> None:
    for facts in metrics["inputs"].values():
        print_notes(facts["path"], facts["notes"])
    rows = []
    if metrics.get("generated_data"):
        rows.append(("data", "generated, so the scores say nothing about real text"))
    if train := metrics.get("train"):
        size = "{sentences:,} sentences, {bags:,} bags, {facts:,} facts, {features:,} features"
        gaps = "{missing_in_text:,} facts from the text, {missing_in_kb:,} from the table"
        rows += [
            (metrics["settings"]["model"], size.format(**train)),
            ("speed", f"{train['seconds_per_epoch']:.3f} s an epoch"),
            ("missing", gaps.format(**train)),
        ]
        if estimated := train.get("estimated"):
            text = "the table has {coverage:.0%} of the stated facts; "
            text += "alpha_MIT {alpha_MIT:.1f}, alpha_MID {alpha_MID:.1f} (means, in log-odds)"
            rows.append(("estimated", text.format(**estimated)))
        if unproven := train.get("bags_past_node_budget"):
            rows.append(("unproven", f"{unproven:,} bags passed inference.max_nodes"))
    for name in ("dev", "test"):
        if split := metrics.get(name):
            text = "AP {ap:.3f}, best F1 {best_f1:.3f} ({protocol} protocol)".format(**split)
            shared = "; training has {pairs_in_train:,} of its {pairs:,} pairs and "
            if split["protocol"] == "typing":
                text = "AP {ap:.3f}, F1 of the top type {f1:.3f} (typing protocol)".format(**split)
                shared = shared.replace("pairs", "names")
            shared += "{sentences_in_train:,} of its {sentences:,} sentences"
            rows.append((name, text + (shared.format(**split["overlap"]) if train else "")))
    rows.append(("status", ": ".join(filter(None, (metrics["status"], metrics.get("problem"))))))
    print_rows([*rows, ("output", str(folder))])
