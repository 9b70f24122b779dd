"""Spellings under which one word or name compares equal."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")


def without_accents(text: str) -> str:
    """
    >>> without_accents("Cancún")
    'Cancun'
    """
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))


def name_key(name: str) -> str:
    """What a name is matched by between files.

    >>> name_key("São_Paulo") == name_key("sao paulo")
    True
    """
    return "".join(without_accents(name).casefold().replace("_", " ").split())
