"""A text's language, told by its function words."""

from functools import cache

import numpy as np
import Stemmer
import stopwordsiso

from dsie_torch.text.text import Text

_COMMONEST = 200


@cache
def _lists() -> dict[str, set[str]]:
    return {code: stopwordsiso.stopwords(code) for code in sorted(stopwordsiso.langs())}


def language_of(text: Text) -> str:
    """An ISO 639-1 code.

    >>> language_of(Text.of(["Der Hund und die Katze sind nicht in dem Haus."]))
    'de'
    """
    counts = np.bincount(text.tokens, minlength=len(text.words))
    top = [(text.words[at].lower(), counts[at]) for at in np.argsort(-counts)[:_COMMONEST]]
    words = [(word, count) for word, count in top if word.isalpha()]
    return max(_lists(), key=lambda code: sum(n for word, n in words if word in _lists()[code]))


def has_stemmer(language: str) -> bool:
    try:
        Stemmer.Stemmer(language)
    except KeyError:
        return False
    return True
