from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from dsie_torch import DNMAR_AUTO, extract
from dsie_torch.data.example import write_example
from dsie_torch.reading.capitals import CapitalsFinder
from dsie_torch.settings import NetworkSettings

# For tests in which quality is not the point: no network is trained.
QUICK = {"recipe": replace(DNMAR_AUTO, scorer="sparse"), "finder": CapitalsFinder()}
SAVED_NETWORK = Path(__file__).parents[1] / "model_folders/v2/extractor"
ONE_NETWORK = replace(DNMAR_AUTO, scorer=NetworkSettings(networks=1))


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
