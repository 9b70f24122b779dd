import pytest

from dsie_torch.errors import InputError
from dsie_torch.io.conll import read_conll
from dsie_torch.io.instances import read_instances

WORDS = ["#Mira", "Holt", "Olu", "in", "Oslo"]


@pytest.mark.parametrize(
    "tags",
    ["I-PER I-PER B-PER O I-LOC", "B-PER I-PER B-PER O B-LOC", "B-PER E-PER S-PER O S-LOC"],
)
@pytest.mark.parametrize(("middle", "blank"), [(" NNP I-NP ", "\n"), ("\t", "\t\r\n")])
def test_every_scheme_and_layout_gives_the_same_spans(tmp_path, tags, middle, blank):
    rows = "".join(f"{word}{middle}{tag}\n" for word, tag in zip(WORDS, tags.split(), strict=True))
    (tmp_path / "a").write_text(f"-DOCSTART- O\n\n# sent_id = 1\n{rows}{blank}{rows}", "utf-8-sig")
    first, second = read_conll(tmp_path / "a")
    assert first == second
    assert (list(first.words), len(first.columns)) == (WORDS, len(middle.split()))
    assert first.spans == [(0, 2, "PER"), (2, 3, "PER"), (4, 5, "LOC")]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a O\nb\n", "line 2: expected"), ("a O\nb NN O\n", "line 2: 3 columns"), ("\n", "no tokens")],
)
def test_a_broken_file_names_the_line(tmp_path, text, message):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InputError, match=message):
        read_conll(tmp_path / "a")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# text = Olu won\n1\tOlu\tB-PER\n2\twon\tO", ["Olu", "won"]),
        ("1 Olu NNP B-NP B-PER\n2 won VBD B-VP O", ["Olu", "won"]),
        ("#\tpaper\t[2011]\n1\tOlu\tB-PER\tO\n2\tsiegt\tO\tO", ["Olu", "siegt"]),
        ("# sent_id = 4\n1\tOlu\tB-PER\t-\tkim\n2\twon\tO\t-\t-", ["Olu", "won"]),
        ("Olu\tB-PER\n \tO\n\xa0\tO", ["Olu", " ", "\xa0"]),
        ("# text = O\nOlu NNP B-NP B-PER", ["Olu"]),
        ("# vitamin O\nOlu\tB-PER", ["Olu"]),
        ("#\tB-PER\nwon\tO", ["#", "won"]),
        ("1 CD B-PER\nwon VBD O", ["1", "won"]),
    ],
)
def test_numbers_comments_and_blank_tokens(tmp_path, text, words):
    (tmp_path / "a").write_text(text, "utf-8")
    [sentence] = read_conll(tmp_path / "a")
    assert (list(sentence.words), sentence.spans) == (words, [(0, 1, "PER")])
    assert read_instances(tmp_path / "a").entities == words[:1]
