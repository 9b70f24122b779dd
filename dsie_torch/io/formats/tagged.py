"""CoNLL as instances for typing: each tagged span is a mention, and its tag's type is the label."""

import re

from dsie_torch.errors import InputError
from dsie_torch.io.conll import read_conll
from dsie_torch.io.corpus import BadRow, CorpusBuilder
from dsie_torch.io.files import StrPath
from dsie_torch.io.formats.fields import token_span

_TAG = r"(O|[BIESLU]-\S+)"
_START = re.compile(
    rf"(\s*#[ \t].*\n)*\s*(-DOCSTART-|(\S+[ \t]+){{1,6}}{_TAG}[ \t]*\n|[01]\t\S+\t{_TAG}\t)"
)


def looks_like(start: str) -> bool:
    return bool(_START.match(start + "\n"))


def add_sentences(corpus: CorpusBuilder, path: StrPath) -> None:
    corpus.protocol = "typing"
    for number, (words, _, spans, *_) in enumerate(read_conll(path), 1):
        text, words = " ".join(words), list(words)
        try:
            corpus.limit_mentions(len(spans))
            for start, end, kind in spans:
                first, last = token_span(words, start, end)
                name = text[first:last]
                mention = corpus.mention(corpus.sentence(text), (first, last), name, name)
                corpus.instance(mention, mention, [kind])
        except BadRow as problem:
            raise InputError(f"{path}, sentence {number}: {problem}") from problem
