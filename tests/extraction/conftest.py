from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from dsie_torch import DNMAR_AUTO, extract
from dsie_torch.data.example import write_example
from dsie_torch.reading import finder, learning
from dsie_torch.reading.capitals import CapitalsFinder
from dsie_torch.settings import NetworkSettings

# For tests in which quality is not the point: no network is trained.
QUICK = {"recipe": replace(DNMAR_AUTO, scorer="sparse"), "finder": CapitalsFinder()}
ONE_NETWORK = replace(DNMAR_AUTO, scorer=NetworkSettings(networks=1))


def tiny_network(*inputs, **keys):
    """The default reader after a few steps, for tests in which only sameness counts."""
    recipe = replace(DNMAR_AUTO, scorer=NetworkSettings(16, networks=1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learning, "_FINDER_WIDTH", 16)
        for module in (finder, learning):
            patch.setattr(module, "_STEPS", (1, 1))
        return extract(*inputs, recipe=recipe, min_score=0.03, **keys)


def triples(frame):
    return set(zip(frame["head"], frame["relation"], frame["tail"], strict=True))


def likely(result):
    return triples(result.facts.query("score >= 0.5 and not in_kb"))


def stated(pairs):
    return {
        (pair.head, pair.relation, pair.tail)
        for pair in pairs
        if any(states for _, states in pair.sentences)
    }


def precision_and_recall(found, truth):
    return len(found & truth) / len(found), len(found & truth) / len(truth)


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    pairs = write_example(folder)
    return SimpleNamespace(
        folder=folder,
        pairs=pairs,
        texts=(folder / "docs" / "news.txt").read_text().strip().split("\n\n"),
        table=pd.read_csv(folder / "facts.csv"),
    )


@pytest.fixture(scope="session")
def quick(example):
    return extract(example.texts, example.table, **QUICK)


@pytest.fixture(scope="session")
def result(example):
    return extract(example.texts, example.table)
