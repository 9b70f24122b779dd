import pytest

from dsie_torch import Tagger
from dsie_torch.errors import InputError
from dsie_torch.io.conll import Sentence
from dsie_torch.io.name_lists import read_name_lists
from dsie_torch.pipelines.expand import read_patterns


def test_spellings_of_one_class_are_merged(tmp_path):
    (tmp_path / "a.csv").write_text("class,entity\nCITY,a\ncity,b\ncity.,c\ncity,d\nfirm,e\n")
    assert read_name_lists(tmp_path / "a.csv").frame["class"].tolist() == ["city"] * 4 + ["firm"]


def test_an_unknown_truth_value_is_not_guessed(tmp_path):
    (tmp_path / "a.csv").write_text("Entity;Is Seed\na;TRUE\nb;FALSCH\n")
    with pytest.raises(InputError, match="line 3: is_seed must be true or false, not 'falsch'"):
        Tagger.fit([Sentence(["a"], (), [(0, 1, "A")])], tmp_path / "a.csv")


def test_a_precision_as_spreadsheets_write_it(tmp_path):
    rows = "class;pattern;precision\na;x -ENT-;0,5\na;y -ENT-;75%\na;z -ENT-;\n"
    (tmp_path / "a.csv").write_text(rows)
    assert list(read_patterns(tmp_path / "a.csv")[0]["a"].values()) == [0.5, 0.75, 0.9]
    (tmp_path / "a.csv").write_text(rows + "a;w -ENT-;n/a\n")
    with pytest.raises(InputError, match="line 5: precision must be a number from 0 to 1"):
        read_patterns(tmp_path / "a.csv")
