"""How running text may write a name from a database. No rule reads the name's letter case."""

# ruff: noqa: RUF001, SIM905

import re
import unicodedata
from collections.abc import Iterator

from dsie_torch.text.naming import name_key

# The kinds of spelling. Where several have one key, the first kind counts.
(
    NAME,  # as the facts have it
    ALIAS,
    SHORT,  # a form that is safe wherever it stands
    PROPER,  # one that the text must write with capitals
    GUESS,  # one that also needs a partner from the table in its sentence
    ID,  # compared letter for letter, and never looked for in the text
) = range(6)

_ENDINGS = frozenset(
    map(
        name_key,
        """inc incorporated corp corporation co company ltd limited llc llp lp plc gmbh ag kg kgaa
        se sa sas sarl nv bv spa srl ltda oy oyj ab asa aps pte pty pvt bhd tbk kk a.ş ооо оао пао
        зао लिमिटेड""".split(),
    )
)
_COLLECTIVES = frozenset(["group", "holding", "holdings", "and"])  # before a legal ending
_LAST_WORD = re.compile(r"(.*\w.*?)[\s,&]+([^\s,&]+)")
_ATTACHED = r"株式会社|有限会社|合同会社|[(（][株주][)）]|[㈱㈜]|주식회사"
_LEGAL_FORM = re.compile(
    rf"^(?:{_ATTACHED}|บริษัท|شركة |(?:[оз]ао|пао|ооо|ао|pt\.?) )"
    rf"|(?:{_ATTACHED}|(?:股份)?有限(?:责任)?公司|จำกัด(?: ?\(มหาชน\))?)$",
    re.I,
)
_QUALIFIER = re.compile(r"(.*\S) \([^()]+\)")
# Outside English these are often part of the name: `Los Angeles`.
_ARTICLE = re.compile(
    r"(?:(?:l[ae]s?|los|el|il|der|die|das|de|het) |l['’]|[ae]l-|ال)(?=.{3})", re.I
)
_GREEK = dict(zip(["alpha", "beta", "gamma", "delta", "kappa"], "αβγδκ", strict=True))
_SPELT_OUT = str.maketrans(
    {"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe", "&": " and "}
    | {letter: word for word, letter in _GREEK.items()}
)
_SIGNS = {"and": "&"} | _GREEK
_SIGN = re.compile(rf"\b(?:{'|'.join(_SIGNS)})\b")
_JOINING = frozenset("of the and for de du des la le et der und für und van von del di y".split())
_NUMBER = re.compile(r"[1-9]\d{0,2}(?:,\d{3}){1,5}|[1-9]\d{4,17}")  # four plain digits are a year
_PIECE = re.compile(r"[^\s,&-]+")


def is_legal_ending(word: str) -> bool:
    """Of a word in the text, where `company` and `limited` are everyday words."""
    return not word.islower() and name_key(word) in _ENDINGS


def without_legal_form(name: str) -> str:
    """
    >>> without_legal_form("The Acme Group, Inc."), without_legal_form("Acme Group")
    ('The Acme', 'Acme Group')
    """
    core = name if name.isascii() else _LEGAL_FORM.sub("", name).strip() or name
    while (last := _LAST_WORD.fullmatch(core)) and (
        name_key(last[2]) in _ENDINGS or (core != name and last[2].lower() in _COLLECTIVES)
    ):
        if (shorter := last[1].rstrip(", &")).lower() == "the":
            break
        core = shorter
    return core


def initials(name: str) -> set[str]:
    """
    >>> sorted(initials("Bank of New York")), initials("Acme")
    (['bny', 'bony'], set())
    """
    words = [key for word in _PIECE.findall(name) if (key := name_key(word))]
    if len(words) < 2 or not all(word[0].islower() for word in words):
        return set()
    both = (words, [word for word in words if word not in _JOINING])
    return {"".join(word[0] for word in own) for own in both if len(own) > 1}


def other_forms(name: str) -> Iterator[tuple[str, int]]:
    """Each with its kind.

    >>> [form for form, kind in other_forms("The Acme Tool Co., Ltd.") if kind == SHORT]
    ['Acme Tool Co., Ltd.', 'The Acme Tool', 'Acme Tool']
    >>> [form for form, kind in other_forms("Holt, Mira Jane") if kind < GUESS]
    ['Mira Jane Holt', 'Mira Holt']
    """
    if _NUMBER.fullmatch(name):
        yield (name.replace(",", "") if "," in name else f"{int(name):,}"), SHORT
    if qualified := _QUALIFIER.fullmatch(name):
        yield (name := qualified[1]), SHORT
    core = without_legal_form(name)
    company = core != name
    if company:
        if name[:4].lower() == "the ":
            yield name[4:], SHORT
        yield core, SHORT
        if (rest := name.partition(core)[2].split()) and rest[0].strip(",").lower() in _COLLECTIVES:
            yield f"{core.removeprefix('The ').removeprefix('the ')} {rest[0].strip(',')}", SHORT
    if 1 < len(parts := core.split(", ")) <= 4:
        yield (core := " ".join(parts[::-1])), SHORT
    if core[:4].lower() == "the ":
        yield (core := core[4:]), SHORT
    elif article := _ARTICLE.match(core):
        yield core[article.end() :], GUESS
    lower = unicodedata.normalize("NFC", core).lower()
    for other in (lower.translate(_SPELT_OUT), _SIGN.sub(lambda word: _SIGNS[word[0]], lower)):
        if other != lower:
            yield (other if core.islower() else other.title()), SHORT
    words = core.split()
    if len(words) == 3:
        yield f"{words[0]} {words[2]}", PROPER
    if company and len(words) > 1:
        parts = [words[-1], *(" ".join(words[:size]) for size in range(1, len(words)))]
        yield from ((part, GUESS) for part in parts if part.split()[-1].lower() not in _JOINING)
    yield from ((letters.upper(), GUESS) for letters in sorted(initials(core)))
