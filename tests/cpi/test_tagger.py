import json
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score, precision_score

from dsie_torch.cpi import tagger as crf
from dsie_torch.entity_typing.teaching import spread_sample
from dsie_torch.errors import InputError
from dsie_torch.evaluation.spans import span_scores
from dsie_torch.io.conll import Sentence, spans_of, tags_of
from dsie_torch.io.documents import Document
from dsie_torch.pipelines.tag import Tagger
from tests.cpi.planted import planted
from tests.types.planted import USES, conll, plant

CITIES, OTHERS = planted(size=400, documents=0)[1]["city"][:200], planted(200, 0, seed=1)[1]["city"]
LISTS = {"LOC": CITIES, "PER": OTHERS}


def sentences(part, clear):
    """With `clear`, the word before a name mostly gives its type; otherwise only a list does."""
    rng, found = random.Random(0), []
    for city, person in zip(CITIES[part], OTHERS[part], strict=True):
        for name, kind, cue in ((city, "LOC", "in"), (person, "PER", "with")):
            before = cue if clear and rng.random() < 0.8 else "about"
            found.append(Sentence(["talks", before, name, "ended", "."], (), [(2, 3, kind)]))
    return found


TRAIN, TEST = slice(100), slice(100, 200)
tags = st.sampled_from(["O", "B-A", "I-A", "E-A", "S-A", "B-B", "I-B"])


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.lists(st.tuples(tags, tags), min_size=1), min_size=1))
def test_scores_equal_seqevals(pairs):
    gold, found = ([[pair[side] for pair in row] for row in pairs] for side in (0, 1))
    scores = span_scores(map(spans_of, gold), map(spans_of, found))
    assert scores["f1"] == pytest.approx(f1_score(gold, found))
    assert scores["precision"] == pytest.approx(precision_score(gold, found))


def test_lists_type_names_that_training_never_saw():
    train, test = sentences(TRAIN, clear=False), sentences(TEST, clear=False)
    grown = pd.DataFrame(
        [(k, n, False) for k in LISTS for n in LISTS[k]], columns=["class", "entity", "is_seed"]
    )
    assert Tagger.fit(train).evaluate(test)["f1"] < 0.7
    assert Tagger.fit(train, grown).evaluate(test)["f1"] > 0.95


def test_seeds_copied_from_the_training_data_do_no_harm(monkeypatch):
    train, test = sentences(TRAIN, clear=True), sentences(TEST, clear=True)
    test = [one for one in test if one.words[1] != "about"]
    seeds = {kind: names[TRAIN] for kind, names in LISTS.items()}

    def confidence(tagger):
        return tagger.tag([" ".join(one.words) for one in test])["score"].sum() / len(test)

    plain, guarded = confidence(Tagger.fit(train)), confidence(Tagger.fit(train, seeds))
    monkeypatch.setattr(crf, "leaked_seeds", lambda lists, *_: np.full(len(lists), -1))
    assert confidence(Tagger.fit(train, seeds)) < plain - 0.05 < guarded


def test_a_name_is_typed_by_its_other_occurrences_in_its_own_document():
    train = []
    for number, one in enumerate(sentences(TRAIN, clear=False)):
        cue = "in" if one.spans[0][2] == "LOC" else "with"
        clear = one._replace(words=["talks", cue, *one.words[2:]])
        train += [sentence._replace(document=number) for sentence in (clear, one)]
    tagger, name = Tagger.fit(train), CITIES[150]
    texts = [f"talks {cue} {name} ended.\ntalks about {name} ended." for cue in ("in", "with")]
    assert tagger.tag(texts)["type"].tolist() == ["LOC", "LOC", "PER", "PER"]


def test_types_and_train_tokens_limit_training():
    tagger = Tagger.fit(sentences(TRAIN, clear=True), types=["LOC"], train_tokens=98)
    assert tagger.about["tokens"] == 100
    assert list(tagger.evaluate(sentences(TEST, clear=True))["types"]) == ["LOC"]
    with pytest.raises(InputError, match="have only LOC, PER"):
        Tagger.fit(sentences(TRAIN, clear=True), types=["loc"])


def test_a_damaged_model_is_refused_and_other_folders_are_left_alone(tmp_path):
    tagger = Tagger.fit(sentences(TRAIN, clear=True))
    tagger.save(tmp_path / "m")
    assert Tagger.load(tmp_path / "m").tag(["in Oslo"]).equals(tagger.tag(["in Oslo"]))
    with pytest.raises(InputError, match="holds other files"):
        tagger.save(tmp_path, overwrite=True)
    (tmp_path / "m/weights.crfsuite").write_bytes(b"lCRF")
    with pytest.raises(InputError, match="damaged"):
        Tagger.load(tmp_path / "m")


def test_a_tagger_replaces_only_a_tagger_and_checks_all_its_files(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "model_folders/v1/tagger", tmp_path / "m")
    tagger = Tagger.load(folder)
    lists = pd.read_parquet(folder / "lists.parquet")
    for changed in (lists[:1], lists.assign(entity="Oslo")):  # the first has no manifest
        changed.to_parquet(folder / "lists.parquet")
        with pytest.raises(InputError, match=r"lists\.parquet (is damaged|has changed)"):
            Tagger.load(folder)
        tagger.save(folder, overwrite=True)
    (folder / "thesis.py").touch()
    with pytest.raises(InputError, match="holds other files"):
        tagger.save(folder, overwrite=True)


def test_the_command_trains_saves_and_tags_raw_text(dsie, tmp_path):
    for name, part in (("train", TRAIN), ("test", TEST)):
        blocks = (
            "".join(f"{word} X {tag}\n" for word, tag in zip(words, tags_of(spans, 5), strict=True))
            for words, _, spans, _ in sentences(part, clear=False)
        )
        (tmp_path / name).write_text("\n".join(blocks))
    rows = [f"{kind},{name},False\n" for kind, names in LISTS.items() for name in names]
    (tmp_path / "lists.csv").write_text("class,entity,is_seed\n" + "".join(rows))
    done = dsie("tag", "train=train", "test=test", "lists=lists.csv", "out=a")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "a/metrics.json").read_text())["test"]["f1"] > 0.95

    (tmp_path / "raw.txt").write_text(f"talks ended.\n\nso-called talks about {CITIES[150]} ended.")
    assert dsie("tag", "model_dir=a/model", "docs=raw.txt", "out=b").returncode == 0
    [row] = pd.read_csv(tmp_path / "b/mentions.csv").to_numpy().tolist()
    assert row[:5] == ["raw.txt:3", 22, 28, "LOC", CITIES[150]]


@pytest.fixture(scope="module")
def dictionary_run(tmp_path_factory):
    """Raw text, a dictionary of half its names, and a tagger made of the two."""
    docs, _, truth = plant(90)
    docs = [doc for doc in docs if not (doc.isupper() or doc.islower())]
    names = list(truth)
    docs += [
        f"so {USES[truth[name]][0].format(f'{name} ({name[::2].upper()})')}" for name in names[:6]
    ]
    lists = {kind: [name for name in names[::2] if truth[name] == kind] for kind in USES}
    folder = tmp_path_factory.mktemp("taught") / "model"
    Tagger.fit(lists=lists, docs=docs, iterations=25).save(folder)
    return Tagger.load(folder), truth


def test_a_dictionary_and_raw_text_teach_unlisted_and_unseen_names(dictionary_run, tmp_path):
    tagger, truth = dictionary_run
    for names in (dict([*truth.items()][1::2]), plant(30, seed=1)[2]):
        (tmp_path / "test").write_text(conll(names))
        assert tagger.evaluate(tmp_path / "test")["f1"] > 0.85
    name, kind = next(iter(truth.items()))
    found = tagger.tag([f"so {USES[kind][0].format(f'{name} ({name[::2].upper()})')}"])
    assert found[["entity", "type"]].to_numpy().tolist() == [
        [name, kind],
        [name[::2].upper(), kind],
    ]


def test_a_dictionary_needs_text_that_has_its_names():
    with pytest.raises(InputError, match="such as 'Oslo', occurs"):
        Tagger.fit(lists={"LOC": ["Oslo"]}, docs=["It rained. We left."])
    with pytest.raises(InputError, match="both docs and lists"):
        Tagger.fit(docs=["It rained in Oslo."])
    tiny = Tagger.fit(lists={"LOC": ["Oslo"]}, docs=["It rained in Oslo today."] * 5)
    assert tiny.tag(["It rained in Oslo today."])["entity"].tolist() == ["Oslo"]


def test_a_large_text_is_sampled_evenly():
    sample = spread_sample((Document(str(at), "ten chars.") for at in range(100)), 300)
    assert [int(one.id) for one in sample] == [*range(0, 100, 4)]
