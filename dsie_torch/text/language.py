"""A text's language, told by its function words."""

from functools import cache

import numpy as np
import Stemmer
import stopwordsiso

from dsie_torch.text.text import Text

_COMMONEST = 200
# For a language with no stemmer, one whose endings are much the same.
_RELATIVES = {"uk": "ru", "be": "ru", "bg": "ru", "mr": "hi", "gl": "pt", "af": "nl", "ms": "id"}
_RELATIVES |= dict.fromkeys(["hr", "bs", "sl", "sk", "cs", "pl"], "sr")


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
    words = [(word, count) for word, count in top if word[0].isalpha()]
    if 2 * sum(n for word, n in words if "\u0e00" < word < "\u0e80") > sum(n for _, n in words):
        return "th"  # its tokens are smaller than its words
    return max(_lists(), key=lambda code: sum(n for word, n in words if word in _lists()[code]))


def stemmer_of(language: str) -> Stemmer.Stemmer:
    try:
        return Stemmer.Stemmer(language, 0)
    except KeyError:
        return Stemmer.Stemmer(_RELATIVES[language], 0)


def has_stemmer(language: str) -> bool:
    try:
        stemmer_of(language)
    except KeyError:
        return False
    return True
