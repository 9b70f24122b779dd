"""Whatever is written in a format is read back as it was."""

import json
from itertools import pairwise

import pandas as pd
import pytest
from google.protobuf import proto
from hypothesis import given, settings
from hypothesis import strategies as st

from dsie_torch.io.conll import read_conll, tags_of
from dsie_torch.io.documents import read_documents
from dsie_torch.io.formats.multir import bag_message
from dsie_torch.io.instances import read_instances
from dsie_torch.io.tables import write_table

# Hypothesis warns of its own generator in whichever test first uses it.
pytestmark = pytest.mark.filterwarnings("error", "ignore:It looks like `register_random`")
few = settings(max_examples=30)
words = st.text("abcZéßЖ7", min_size=1, max_size=5)


@st.composite
def pairs(draw):
    """Distinct tokens, and the spans of a head and a tail, in either order."""
    tokens = [
        f"{word}{at}x" for at, word in enumerate(draw(st.lists(words, min_size=4, max_size=9)))
    ]
    a, b, c, d = sorted(draw(st.permutations(range(len(tokens) + 1)))[:4])
    return tokens, *draw(st.permutations([(a, b), (c, d)]))


def name(tokens, span):
    return " ".join(tokens[slice(*span)])


def opennre_tokens(tokens, head, tail):
    return json.dumps({"token": tokens, "h": {"pos": head}, "t": {"pos": tail}, "relation": "r"})


def opennre_text(tokens, head, tail):
    def entity(span):
        start = sum(len(token) + 1 for token in tokens[: span[0]])
        return {"pos": [start, start + len(name(tokens, span))], "name": name(tokens, span)}

    row = {"text": " ".join(tokens), "h": entity(head), "t": entity(tail), "relation": "r"}
    return json.dumps(row, ensure_ascii=False)


def tacred(tokens, head, tail):
    spans = {"subj_start": head[0], "subj_end": head[1] - 1}
    spans |= {"obj_start": tail[0], "obj_end": tail[1] - 1}
    return json.dumps([{"token": tokens, "relation": "r"} | spans], indent=1)


def cotype(tokens, head, tail):
    first, second = name(tokens, head), name(tokens, tail)
    row = {"sentText": " ".join(tokens), "entityMentions": [{"text": first}, {"text": second}]}
    fact = {"em1Text": first, "em2Text": second, "label": "r"}
    return json.dumps(row | {"relationMentions": [fact]})


def lin(tokens, head, tail):
    text, names = " ".join(tokens), [name(tokens, span) for span in (head, tail)]
    for one in names:
        text = text.replace(one, one.replace(" ", "_"))
    return " ".join(["m1", "m2", *(one.replace(" ", "_") for one in names), "r", text, "###END###"])


def hoffmann(tokens, head, tail):
    marked = list(tokens)
    for role, (start, end) in enumerate((head, tail), 1):
        marked[start] = f"[{marked[start]}"
        marked[end - 1] += f"]{role}"
    names = name(tokens, head), name(tokens, tail)
    return "\t".join(["m1", "m2", "0", "r", "y", " ".join(marked), *names, " ".join(tokens)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.mark.parametrize("write", [opennre_tokens, opennre_text, tacred, cotype, lin, hoffmann])
@few
@given(pairs(), st.sampled_from(["", "\n", "\r\n"]))
def test_every_instance_format_gives_the_same_pair(folder, write, pair, ending):
    (folder / "rows").write_bytes((write(*pair) + ending).encode())
    corpus = read_instances(folder / "rows")
    [[instance, _]] = corpus.labels
    mentions = corpus.heads[instance], corpus.tails[instance]
    spans = [(corpus.mentions.start[at], corpus.mentions.end[at]) for at in mentions]
    assert ([corpus.text.words[word] for word in corpus.text.tokens], *spans) == pair
    assert corpus.relations == ["r"]


@few
@given(st.lists(st.lists(st.lists(words, unique=True), min_size=1), min_size=1, max_size=4))
def test_multir_bags_keep_their_features(folder, bags):
    with (folder / "bags").open("wb") as stream:
        for number, bag in enumerate(bags):
            mentions = [{"feature": features} for features in bag]
            message = bag_message()(sourceGuid=f"m{number}", destGuid="m", mention=mentions)
            proto.serialize_length_prefixed(message, stream)
    names, ids, offsets = read_instances(folder / "bags").given
    rows = [[names[at] for at in ids[a:b]] for a, b in pairwise(offsets)]
    assert rows == [features for bag in bags for features in bag]


@few
@given(st.lists(pairs(), min_size=1, max_size=4), st.sampled_from([" ", "\t", " NN "]))
def test_conll_keeps_words_and_spans(folder, sentences, middle):
    wanted = [(tokens, sorted([(*head, "A"), (*tail, "B-C")])) for tokens, head, tail in sentences]
    blocks = (zip(tokens, tags_of(spans, len(tokens)), strict=True) for tokens, spans in wanted)
    text = "\n\n".join("\n".join(map(middle.join, block)) for block in blocks)
    (folder / "tagged").write_bytes(text.encode())
    assert [(list(one.words), one.spans) for one in read_conll(folder / "tagged")] == wanted


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "parquet"])
@few
@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="&\0")).filter(str.strip),
        min_size=1,
    )
)
def test_documents_in_a_table_keep_their_text(folder, suffix, texts):
    write_table(pd.DataFrame({"id": range(len(texts)), "text": texts}), folder / f"d.{suffix}")
    found = [
        (document.id, document.text.lstrip(" "))
        for document in read_documents(folder / f"d.{suffix}")
    ]
    assert found == [(str(at), text.lstrip(" ")) for at, text in enumerate(texts)]
