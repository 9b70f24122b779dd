import json

import numpy as np
import pytest
from xopen import xopen

from dsie_torch import InputError, read_instances
from dsie_torch.data.bags import group_by_pair
from tests.relations.rows import instances, lines, row, spelled

TEXT = "Mira Voss founded Brightlane ."
TOKENS = TEXT.split()
BY_TOKEN = {"token": TOKENS, "h": {"pos": [0, 2]}, "t": {"pos": [3, 4]}, "relation": "founder"}
TACRED = {"token": TOKENS, "subj_start": 0, "subj_end": 1, "obj_start": 3, "obj_end": 3}


def cotype(text, names, *facts):
    return {
        "sentText": text,
        "entityMentions": [{"text": name, "label": "NAME"} for name in names],
        "relationMentions": [{"em1Text": h, "em2Text": t, "label": r} for h, r, t in facts],
    }


def judged(verdict, marked="[Mira Voss]1 founded [Brightlane]2 .", relation="founder"):
    return f"m1\tm2\t0\t{relation}\t{verdict}\t{marked}\tMira Voss\tBrightlane\t{TEXT}\n"


FORMATS = {
    "opennre tokens": lines(BY_TOKEN),
    "opennre text": lines(row(TEXT, "Mira Voss", "Brightlane", "founder")),
    "tacred": json.dumps([TACRED | {"relation": "founder"}], indent=1),
    "cotype": lines(cotype(TEXT, [], ("Mira Voss", "founder", "Brightlane"))),
    "lin tabs": "m1\tm2\tMira_Voss\tBrightlane\tfounder\tMira_Voss founded Brightlane ###END###\n",
    "lin spaces": "m1 m2 Mira_Voss Brightlane founder Mira_Voss founded Brightlane ###END### \n",
    "hoffmann": judged("y"),
}
SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "blank lines": lambda text: f"\n{text}\n \n".encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_instance(write, kind, saved):
    corpus = read_instances(write(SAVED[saved](FORMATS[kind])))
    assert instances(corpus)[0] == ("Mira Voss", "Brightlane", ["founder"])


@pytest.mark.parametrize("suffix", ["gz", "zst", "xz", "bz2"])
def test_compressed_files(tmp_path, suffix):
    with xopen(tmp_path / f"rows.{suffix}", "w") as stream:
        stream.write(lines(BY_TOKEN))
    assert len(read_instances(tmp_path / f"rows.{suffix}")) == 1


def test_cotype_pairs_every_two_names_and_finds_accented_ones(write):
    text = "Bogota lies in Colombia , not in Peru ."
    fact = ("Colombia", "contains", "Bogotá")
    found = instances(read_instances(write(lines(cotype(text, ["Bogotá", "Peru"], fact, fact)))))
    assert len(found) == 6
    assert [(h, t) for h, t, relations in found if relations] == [("Colombia", "Bogota")]


def test_a_repeated_name_is_taken_nearest_and_outside_longer_names(write):
    text = "Mexico grew , and Mexico City , in Mexico , too"
    corpus = read_instances(write(lines(cotype(text, ["Mexico", "Mexico City"]))))
    assert corpus.mentions.start[corpus.heads[0]] == 8


def test_a_name_inside_a_longer_token(write):
    corpus = read_instances(write("a b Ann Leeds born Ann is a Leedsian ###END###\n"))
    assert instances(corpus) == [("Ann", "Leedsian", ["born"])]


def test_judgements(write):
    text = judged("y") + judged("indirect") + judged("n") + judged("") + judged("y", TEXT)
    corpus = read_instances(write(text))
    assert corpus.protocol == "sentential"
    assert corpus.labels[:, 0].tolist() == [0, 1, 4]
    assert corpus.judged[:, 0].tolist() == [0, 1, 2, 4]
    assert instances(corpus)[4][:2] == ("Mira Voss", "Brightlane")  # no markers: found by name
    assert list(corpus.notes.values()) == [1]


def test_bags_go_by_id_and_a_repeated_sentence_counts_once(write):
    def with_id(text, head, relation):
        plain = row(text, head, "Brightlane", relation)
        return plain | {"h": plain["h"] | {"id": "Q1"}}

    rows = [with_id(TEXT, "Mira Voss", "founder"), with_id(TEXT, "Mira Voss", "owner")]
    rows += [with_id("Voss left Brightlane", "Voss", "NA"), row(TEXT, "Mira", "Brightlane")]
    grouping = group_by_pair(read_instances(write(lines(*rows))))
    assert grouping.labels == ["NA", "founder", "owner"]
    assert grouping.offsets.tolist() == [0, 2, 3]
    assert grouping.facts.tolist() == [[False, True, True], [False] * 3]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "holds no instances"),
        ("just words\n", "line 1: not a known format"),
        (lines(BY_TOKEN) + '{"token": [\n', "line 2: broken JSON"),
        (lines(BY_TOKEN, BY_TOKEN | {"t": {"pos": [3, 9]}}), "line 2: .* outside the sentence"),
        (lines(BY_TOKEN | {"h": {"pos": [0, 4], "name": "Mira"}}), "offsets count tokens"),
        (lines(BY_TOKEN | {"h": {"pos": "0"}}), '"pos" must be a list'),
        (lines(BY_TOKEN | {"token": [1, 2]}), "must hold only text"),
        (json.dumps([TACRED, TACRED | {"obj_end": 5}]), "item 2: .*end is included"),
        (FORMATS["lin tabs"] + "m1 m2 A\n", "line 2: expected id"),
        (judged("maybe"), "must be y, n, indirect or empty"),
    ],
)
def test_a_bad_file_names_its_line(write, text, problem):
    with pytest.raises(InputError, match=f"rows.txt.*{problem}"):
        read_instances(write(text))


def test_labels_as_their_own_tools_read_them(write):
    fact = {"em1Text": "Mira", "em2Text": "Brightlane", "label": "founder,owner"}
    cotype = {"sentText": TEXT, "entityMentions": [], "relationMentions": [fact]}
    assert read_instances(write(lines(cotype))).relations == ["founder", "owner"]
    assert read_instances(write(lines(BY_TOKEN | {"relation": "Other"}))).relations == []
    assert len(read_instances(write(judged("y") + judged("??"))).judged) == 1


def test_a_name_is_free_text_unless_offsets_are_wrong_as_a_rule(write):
    right = row(TEXT, "Mira", "Brightlane")
    free = right | {"h": right["h"] | {"name": "The founder"}}
    assert read_instances(write(lines(free))).entities[0] == "The founder"
    wrong = right | {role: right[role] | {"pos": [1, 3]} for role in "ht"}
    notes = read_instances(write(lines(right, right, wrong))).notes
    assert notes == {"mentions whose span is not their name": 2}
    with pytest.raises(InputError, match=r"line 2: .*offsets count characters"):
        read_instances(write(lines(right, wrong, wrong)))


def test_the_nyt_training_file(real_data):
    corpus = read_instances(real_data / "nyt/train.jsonl")
    grouping = group_by_pair(corpus)
    assert len(corpus.relations) == 22
    assert len(grouping.instances) == pytest.approx(82_600, abs=100)
    assert len(grouping.facts) == pytest.approx(57_200, abs=100)
    assert grouping.facts.any(axis=1).sum() == pytest.approx(5_085, abs=30)
    assert (corpus.mentions.end > corpus.mentions.start).all()


def test_the_papers_judgements(real_data):
    corpus = read_instances(real_data / "nyt/sentential.txt")
    assert (len(corpus.judged), len(corpus.labels)) == (881, 314)
    assert not any("]1" in text or "\r" in text for text in corpus.sentences)


def test_the_dev_file_and_gids(real_data):
    dev, gids = (read_instances(real_data / name) for name in ("nyt/dev.jsonl", "gids/train.tsv"))
    assert (len(dev), dev.protocol, len(gids), len(gids.relations)) == (2983, "manual", 5663, 4)
    assert (gids.mentions.end > gids.mentions.start).all()
    assert spelled(gids, gids.heads[0]) == gids.entities[0]


def test_the_protobuf_sample(real_data, write):
    corpus = read_instances(real_data / "formats/multir.pb.gz")
    assert (len(corpus), len(group_by_pair(corpus).facts)) == (3306, 500)
    assert np.diff(corpus.given.offsets).min() > 0
    with xopen(real_data / "formats/multir.pb.gz", "rb") as stream:
        cut = write(stream.read()[:-9])
    with pytest.raises(InputError, match="bag 500: broken protobuf"):
        read_instances(cut)


def test_a_sentence_that_returns_after_it_was_tokenised_is_kept_once(write, monkeypatch):
    monkeypatch.setattr("dsie_torch.io.corpus._SENTENCES_PER_CHUNK", 2)
    texts = [f"So {'very ' * count}Ann met Bob" for count in (0, 1, 2, 0, 3, 1, 1)]
    file = write(lines(*(row(text, "Bob", "Ann") for text in texts)))
    corpus = read_instances(file)
    assert instances(corpus) == [("Bob", "Ann", [])] * len(texts)
    assert [corpus.sentences[at] for at in corpus.mentions.sentence[corpus.heads]] == texts
    assert np.diff(corpus.text.sentence_offsets).tolist() == [4, 5, 6, 7]
    assert read_instances(file, sentences=False).sentences == []
