"""A table's name is found however a person would write it."""

# ruff: noqa: RUF001

import unicodedata
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from dsie_torch.reading.fitting import fitted
from dsie_torch.reading.matching import match
from dsie_torch.table import read_facts
from dsie_torch.text.naming import Naming
from dsie_torch.text.text import Text


def table_of(*names):
    rows = [(name, "knows", "Zed Quill") for name in names]
    return read_facts(pd.DataFrame(rows, columns=["head", "relation", "tail"]))[0]


def written(table, *documents):
    """How the documents write the table's first name."""
    text = Text.of(documents)
    found = match(text, table, inflected=True)
    own = found.outermost & (found.entity == 0)
    return [*map(text.spell, found.start[own], found.end[own], strict=True)]


@pytest.mark.parametrize(
    ("name", "marked"),
    [
        ("Işık İpek", "|IŞIK ipek| geldi"),
        ("Weiß", "|WEISS|"),
        ("Οδυσσεύς", "|ΟΔΥΣΣΕΥΣ|"),
        ("Łódź", "in |Lodz|"),
        ("Müller", "|Mueller|"),
        ("Acme 24", "|Ａｃｍｅ ٢٤|"),
        ("Hawaiʻi", "|Hawai’i|"),
        ("Acme Labs", "|Acme™ Labs|"),
        ("Mira Holt", "<b>|Mira</b> <a href='x'>Holt|</a>"),
        ("Mira Holt", "[|Mira](https://example.org/m) **Holt|**"),
        ("CO2", "|CO<sub>2|</sub>"),
        ("TNF-alpha", "|TNF-α|"),
        ("25000", "about |25,000| staff"),
        ("1,976", "since |1976|"),
        ("Holt & Sons", "|Holt and Sons|"),
        ("J.Q. Velm", "|J. Q. Velm|"),
        ("Zorp! Media", "|Zorp! Media|"),
        ("Orvanie", "pour l'|Orvanie|"),
        ("Italia", "dell’|Italia|"),
        ("Ankara", "|Ankara|'da"),
        ("ゼルバテック", "彼は|ゼルバテック|で働く"),
        ("ゼルバ株式会社", "|ｾﾞﾙﾊﾞ|の社員"),
        ("みずほ", "彼は|みずほ|にいる"),
        ("Quorvex", "彼は|Quorvex|で働く"),
        ("누리벨", "그는 |누리벨|에서 일한다"),
        ("누리벨", unicodedata.normalize("NFD", "|누리벨|은")),
        ("เชียงใหม่", "เขาเกิดที่|เชียงใหม่|เมื่อวาน"),
        ("أحمد", "|اَحْمَد|"),
        ("ज़ाकिर", "|जाकिर| ने"),
        ("The Acme Group, Inc.", "|Acme|"),
        ("acme corporation", "|Acme Corp|"),
        ("ООО «Ромашка»", "«|Ромашка|»"),
        ("Hernia, Diaphragmatic, Congenital", "|congenital diaphragmatic hernia|"),
        ("Mercury (planet)", "|Mercury|"),
        ("mira jane holt", "|Mira Holt|"),
    ],
)
def test_a_name_is_found_under_another_spelling(name, marked):
    assert written(table_of(name), marked.replace("|", "")) == [marked.split("|")[1]]


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("Tampere", "Tampereella"),
        ("Goethe", "Goethes"),
        ("Lech Wałęsa", "Lecha Wałęsy"),
        ("بغداد", "وببغداد"),
        ("القاهرة", "للقاهرة"),
        ("ירושלים", "בירושלים"),
        ("Le Monde", "Monde"),
        ("Ford Motor Company", "Ford"),
        ("General Motors", "GM"),
    ],
)
def test_a_doubtful_form_needs_a_partner_in_its_sentence(name, form):
    assert written(table_of(name), f"Zed Quill : {form} !") == [form]
    assert written(table_of(name), f"Zed Quill left! {form} !") == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("New York", "It is new. York is not."),
        ("Acute Kidney Injury", "an acute injury"),
        ("Neil", "O'Neil"),
        ("タイ", "タイム"),
        ("리벨", "누리벨"),
        ("General Motors", "Zed Quill ate 5 gm."),
    ],
)
def test_what_only_looks_like_a_name_is_none(name, text):
    assert written(table_of(name), text) == []


def test_words_with_vowel_signs_are_stemmed():
    assert len(set(Naming("hi").of_names(["लड़का", "लड़के"]))) == 1


def test_a_short_form_is_learned_from_the_documents_that_have_both():
    both, alone = ["General Motors fell, and GM rose."] * 2, ["Then GM left."]
    others = ["General Holt spoke."] * 9 + ["General Motors met General Holt."] * 2
    table = fitted(table_of("General Motors Company"), [Text.of(both + alone + others)])
    assert written(table, *alone, others[0]) == ["GM"]


def test_the_case_of_a_table_is_nothing_where_the_text_has_none():
    text, names = Text.of(["Now zed quill has acute kidney injury."]), ["Kidney Injury, Acute"]
    typed, lower = (fitted(table_of(*own), [text]) for own in (names, map(str.lower, names)))
    assert all(
        map(np.array_equal, match(text, typed, False), match(text, lower, False), strict=True)
    )
    assert match(text, typed, False).met.sum() == 2


@pytest.mark.parametrize(
    "marked",
    [
        "She won.[3]|He won.12|They won.¹|It ended.",
        "He took vitamin Q.|Zed Quill met J. Holt.",
        "He joined Zorp! Media today.|It fell.",
    ],
)
def test_sentences_respect_footnotes_and_names(marked):
    text = Text.of([marked.replace("|", " ")])
    found = match(text, table_of("Zorp! Media"))
    text = text.around_names(found.start, found.end)
    assert [text.spell(*edges) for edges in pairwise(text.sentence_offsets)] == marked.split("|")
