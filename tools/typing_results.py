"""A table of docs/results.md: every typing model on the Twitter data, mean of three seeds."""

import argparse
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from hydra import compose, initialize_config_dir

from dsie_torch import prepare, train
from dsie_torch.cli.main import config_folder
from dsie_torch.cli.train import data_of, recipe_of
from dsie_torch.data.candidates import names_of

SEEDS = range(3)
PLAIN, PRIOR = (
    "side_info.prior=false data.features=full",
    "side_info.prior=true data.features=context",
)
TUNED = "data.tune_shares=true"
SYSTEMS = {
    "MultiR": "model=multir",
    "DNMAR, the authors' penalties": "model=dnmar model.alpha_MIT=10000",
    "DNMAR": "model=dnmar",
    "DNMAR*, no prior": f"model=dnmar_star {PLAIN}",
    "MultiR with the prior": f"model=multir {PRIOR}",
    "DNMAR*": "model=dnmar_star",
    "`dnmar_auto`": "model=dnmar_auto",
    "`mintz_star`, the default": "model=mintz_star",
    "The default, shares from dev": TUNED,
}
WITH_ENCODER = {"Encoder": "scorer=encoder", "Encoder, shares from dev": f"scorer=encoder {TUNED}"}


def settings_of(root, split, overrides):
    files = {"docs": "tweets.txt.zst", "facts": "types.csv", "dev": "dev.conll", "test": split}
    paths = [f"data.{role}='{root / name}'" for role, name in files.items()]
    with initialize_config_dir(str(config_folder()), version_base="1.3"):
        config = compose("train", ["task=types", "data.tune_shares=false", *paths, *overrides])
    return data_of(config), recipe_of(config)


def baselines(data) -> Iterator[tuple[str, list[dict]]]:
    """Both read the name alone. The look-up guesses among all types for an unlisted name."""
    split, dictionary = data.splits["test"], data.typing.dictionary
    listed = dictionary.certainties(dictionary.find_names(names_of(split.candidates))) + 1e-9
    for name, scores in {
        "Look the name up, guess among its types": np.log(listed / listed.sum(1, keepdims=True)),
        "The prior alone": data.typing.prior(names_of(split.candidates)),
    }.items():
        yield name, [split.answers.evaluate(np.pad(scores, ((0, 0), (1, 0)))).summary()]


def row(name, runs):
    def cell(*path):
        values = [run[path[0]][path[1]] if path[1:] else run[path[0]] for run in runs]
        spread = f" ± {np.std(values, ddof=1):.3f}" if runs[1:] and not path[1:] else ""
        return f"{np.mean(values):.3f}{spread}"

    parts = ("in_dictionary", "not_in_dictionary")
    apart = [f"{cell(part, 'ap')} / {cell(part, 'f1')}" for part in parts]
    return "| " + " | ".join([name, cell("ap"), cell("f1"), *apart]) + " |"


def dictionary_facts(data):
    """How the dictionary is wrong about the labelled mentions."""
    split, dictionary = data.splits["test"], data.typing.dictionary
    answers = split.answers
    listed = (
        dictionary.certainties(dictionary.find_names(names_of(split.candidates)))[
            :, answers.columns - 1
        ]
        > 0
    )
    listed = listed[answers.instances[answers.offsets[:-1]]][answers.listed]
    right = (listed & answers.truth[answers.listed]).sum()
    return (
        f"{len(listed):,} of {len(answers.truth):,} mentions have a listed name, with "
        f"{listed.sum(axis=1).mean():.1f} types on average. {1 - right / listed.sum():.0%} of the "
        f"types are not the one meant; for {1 - right / len(listed):.0%} of the mentions, none is."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--only", default="", help="the systems whose names match this pattern")
    parser.add_argument("--cache", help="a folder that keeps the prepared data between calls")
    parser.add_argument("--encoder", action="store_true", help="also run scorer=encoder")
    options = parser.parse_args()
    root, split = Path(os.environ["DSIE_DATA"]) / "twitter", f"{options.split}.conll"
    with tempfile.TemporaryDirectory() as scratch:
        cache = options.cache or scratch
        data = prepare(settings_of(root, split, [])[0], cache=cache)
        print(dictionary_facts(data), end="\n\n")
        print("| System | AP | F1 | Listed names: AP / F1 | Other names: AP / F1 |")
        print("|---" * 5 + "|")
        for name, runs in baselines(data):
            print(row(name, runs))
        for name, overrides in (SYSTEMS | (WITH_ENCODER if options.encoder else {})).items():
            if re.search(options.only, name):
                settings, recipe = settings_of(root, split, overrides.split())
                data = prepare(settings, cache=cache)
                runs = [train(data, replace(recipe, seed=seed)).metrics["test"] for seed in SEEDS]
                print(row(name, runs), flush=True)


if __name__ == "__main__":
    main()
