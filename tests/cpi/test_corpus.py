import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dsie_torch.cpi.boundaries import find_names
from dsie_torch.cpi.corpus import EDGE, open_corpus
from dsie_torch.cpi.lexicon import stop_list, word_flags
from dsie_torch.cpi.patterns import Pattern, match
from dsie_torch.io.documents import Document


@given(
    st.lists(st.text("aÉ1 -,'", max_size=30).map(lambda s: " ".join(f"x{s}".split())), min_size=1)
)
def test_the_index_gives_back_each_text_and_its_document(texts):
    with open_corpus(texts) as corpus:
        starts, ends = (
            corpus.units[:-1] + 1,
            np.flatnonzero(corpus.tokens == EDGE)[1 : len(texts) + 1],
        )
        assert corpus.texts(starts, ends) == texts
        assert corpus.document_of(starts).tolist() == list(range(len(texts)))


def test_shards_with_their_own_vocabularies_join_into_one(monkeypatch):
    documents = [
        *map(Document, "abcd", ["Mira left. She won.", " ", "Rain", "Mira-like"], strict=True)
    ]
    monkeypatch.setattr(
        "dsie_torch.cpi.corpus.document_groups", lambda *_: [documents[:3], documents[3:]]
    )
    with open_corpus(documents) as index:
        assert (index.size, index.documents, index.source) == (10, [*"abcd"], None)
        firsts = index.sentence_offsets[:-1] + 1
        assert index.sentences(firsts, firsts + 1) == [
            "Mira left.",
            "She won.",
            "Rain",
            "Mira-like",
        ]
        assert index.sentence_of(firsts).tolist() == [0, 1, 2, 3]
        assert index.document_of(firsts).tolist() == [0, 0, 2, 3]
        assert index.tokens[firsts[0]] == index.tokens[firsts[3]]


def test_an_index_is_reused_until_the_text_changes(tmp_path):
    def folder(text):
        (tmp_path / "a.txt").write_text(text)
        with open_corpus(tmp_path / "a.txt", tmp_path / "cache") as corpus:
            assert corpus.words[1:] == text.split()
            return corpus.folder, (corpus.folder / "tokens").stat().st_mtime_ns

    assert folder("one two") == folder("one two") != folder("one six")


def test_an_index_follows_renamed_folders_and_is_no_document_itself(tmp_path):
    def ids():
        with open_corpus(tmp_path, tmp_path / "cache") as corpus:
            return corpus.documents

    for name in ("2020", "z"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text("Some text.")
    assert ids() == ["2020/a.txt:1", "z/a.txt:1"]
    (tmp_path / "2020").rename(tmp_path / "2021")
    assert ids() == ["2021/a.txt:1", "z/a.txt:1"]


def names_in(corpus, sentence):
    starts, ends = find_names(corpus, word_flags(corpus, stop_list("en")))
    chosen = corpus.document_of(starts) == sentence
    return corpus.texts(starts[chosen], ends[chosen])


def test_boundaries_are_learned_from_the_rest_of_the_corpus(index):
    people = [
        f"{first} {last}" for first in ("Mira", "Olu", "Ines") for last in ("Holt", "Bako", "Zaj")
    ]
    corpus = index(
        "Yesterday Minister Tove Arnt met J. R. Quill at the University of Brill "
        "and saw Cuba and Peru.",
        *(f"They met Minister {name} and then greeted {name} there." for name in people),
        *(f"The minister came yesterday, {number} times." for number in range(5)),
        *(f"She left the University of Town{number} for a university." for number in range(12)),
    )
    assert names_in(corpus, 0) == [
        "Minister",
        "Tove Arnt",
        "J. R. Quill",
        "University of Brill",
        "Cuba",
        "Peru",
    ]


def test_a_pattern_ignores_case_and_digits_but_not_sentence_edges(index):
    corpus = index("Mayor of Oslo, 45, left", "the mayor of\nOslo, 45")
    starts = np.flatnonzero(corpus.tokens == corpus.words.index("Oslo"))
    patterns = [Pattern.parse(text) for text in ("mayor of -ENT- , 7", "¶ -ENT-", "of ¶ -ENT-")]
    spans, found = match(corpus, patterns, (starts, starts + 1))
    assert list(zip(spans, found, strict=True)) == [(0, 0), (1, 1)]
