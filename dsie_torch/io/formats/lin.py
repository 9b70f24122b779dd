"""Lin et al. (2016): id, id, name, name, relation, sentence, ###END###."""

from dsie_torch.io.corpus import BadRow, CorpusBuilder
from dsie_torch.io.formats.locate import NOWHERE, closest, occurrences

END = "###END###"


def add_row(corpus: CorpusBuilder, line: str) -> None:
    body, end, rest = line.rpartition(END)
    fields = body.split("\t", 5) if body.count("\t") >= 5 else body.split(None, 5)
    if not end or rest.strip() or len(fields) < 6:
        raise BadRow(f"expected id, id, name, name, relation, sentence and {END}")
    head_id, tail_id, head, tail, relation, text = (field.strip() for field in fields)
    # The underscores mark which occurrence is meant, so search before they become spaces.
    found = [occurrences(text, name, corpus.notes) for name in (head, tail)]
    if NOWHERE in found[0] and NOWHERE in found[1]:
        raise BadRow(f"neither {head!r} nor {tail!r} is in the sentence")
    head_span, tail_span = closest(*found)
    sentence = corpus.sentence(text.replace("_", " "))
    corpus.instance(
        corpus.mention(sentence, head_span, head_id, head.replace("_", " ")),
        corpus.mention(sentence, tail_span, tail_id, tail.replace("_", " ")),
        [relation],
    )
