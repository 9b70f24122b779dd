"""Each reader, given a damaged copy of a good file, returns a result or raises `InputError`.

Set DSIE_FUZZ to try more than the usual number of copies.
"""

import gzip
import io
import json
import os
import random
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from google.protobuf import proto

from dsie_torch.errors import InputError
from dsie_torch.io.conll import read_conll
from dsie_torch.io.documents import read_documents
from dsie_torch.io.formats.multir import bag_message
from dsie_torch.io.given_facts import given_facts
from dsie_torch.io.instances import read_instances
from dsie_torch.io.name_lists import read_name_lists
from dsie_torch.io.tables import read_table
from dsie_torch.pipelines.expand import read_patterns
from dsie_torch.shards.batches import document_groups, text_of
from tests.io.samples import ARTICLE, BIOC, PUBTATOR, as_html, as_mail, as_pdf

COPIES = int(os.environ.get("DSIE_FUZZ", 100))
TEXT = "Míra founded Brightlane ."
NAMES = pd.DataFrame({"class": ["city", "firm"], "entity": ["São Paulo", 'A, "B" Inc']})
PIECES = [
    *(bytes([byte]) for byte in b"\0\r\n\t ,;\"'[]{}:-\\\xff\xc3"),
    *b'null true -1 0 1.5 1e999 99999999999999999999 [] {} [[]] [null] "" \\ud800 ]1 ]2'.split(),
    *b"&#0; &#xD800; -ENT- ###END### B-".split(),
    *(mark.encode() for mark in "\ufeff\u0301\xad\u2028\xa0"),
]


def lines(*rows):
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows * 2).encode()


def saved(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def protobuf(stream):
    mention = {"feature": ["a", "b"], "sentence": TEXT}
    bag = bag_message()(sourceGuid="m", destGuid="b", relType="r,s", mention=[mention] * 2)
    for _ in range(2):
        proto.serialize_length_prefixed(bag, stream)


def documents(path):
    return [*map(text_of, document_groups(read_documents(path), 10_000))]


def instances(path):
    corpus = read_instances(path)
    start, end = corpus.mentions.start, corpus.mentions.end
    first, last = (corpus.text.sentence_offsets[corpus.mentions.sentence + step] for step in (0, 1))
    assert ((first <= start) & (start <= end) & (end <= last)).all()
    return corpus


TOKENS = {"token": TEXT.split(), "relation": "r"}
TACRED = {"subj_start": 0, "subj_end": 0, "obj_start": 2, "obj_end": 2, "subj_type": "PER"}
COTYPE = {
    "sentText": TEXT,
    "entityMentions": [{"text": "Míra", "label": "PER"}, {"text": "Brightlane"}],
    "relationMentions": [{"em1Text": "Míra", "em2Text": "Brightlane", "label": "r"}],
}
HOFFMANN = f'm\tb\t0\tr\ty\t"[Míra]1 founded [Brightlane]2 ."\tMíra\tBrightlane\t{TEXT}\r\n'
MENTIONS = [[0, 4, "PER"], {"start": 13, "end": 23, "text": "Brightlane"}, {"pos": [5, 12]}]
SAMPLES = {
    "tokens.jsonl": (instances, lines(TOKENS | {"h": {"pos": [0, 1]}, "t": {"pos": [2, 3]}})),
    "text.jsonl": (
        instances,
        lines(
            {"text": TEXT, "h": {"pos": [0, 4], "name": "Míra", "id": 1}, "t": {"pos": [13, 23]}}
            | {"anno_relation_list": ["r"]}
        ),
    ),
    "tacred.json": (instances, json.dumps([TOKENS | TACRED] * 2).encode()),
    "cotype.jsonl": (instances, lines(COTYPE)),
    "lin.txt": (instances, f"m\tb\tMíra\tBrightlane\tr\t{TEXT} ###END###\n".encode() * 2),
    "hoffmann.txt": (instances, HOFFMANN.encode() * 2),
    "multir.pb": (instances, saved(protobuf)),
    "a.conll": (read_conll, "-DOCSTART- O\n\nMíra NNP B-PER\nleft VB O\n\n".encode() * 2),
    "docs.txt": (documents, f"{TEXT}\r\nS&amp;P &#233;\n\nU.S. {TEXT}".encode()),
    "docs.txt.gz": (documents, gzip.compress(TEXT.encode() * 9, mtime=0)),
    "docs.jsonl": (documents, lines({"id": 1, "text": TEXT, "mentions": MENTIONS})),
    "docs.csv": (documents, f'id,text\n1,"{TEXT}\n""{TEXT}"""\n2,{TEXT}\n'.encode()),
    "docs.pdf": (documents, as_pdf(ARTICLE)),
    "docs.html": (documents, as_html(ARTICLE)),
    "docs.eml": (documents, as_mail(ARTICLE, [("a.html", as_html(ARTICLE))])),
    "docs.pubtator": (documents, PUBTATOR.encode()),
    "docs.xml": (documents, BIOC.encode()),
    "names.csv": (read_name_lists, NAMES.to_csv(index=False).encode()),
    "names.tsv": (
        lambda path: read_table(path, ["entity"], encoding="utf-16").lines,
        NAMES.to_csv(index=False, sep="\t").encode("utf-16"),
    ),
    "names.jsonl": (read_name_lists, lines(*NAMES.to_dict("records"))),
    "names.xlsx": (read_name_lists, saved(lambda stream: NAMES.to_excel(stream, index=False))),
    "names.parquet": (read_name_lists, saved(NAMES.to_parquet)),
    "wide.csv": (given_facts, 'Firm,CEO,Seat\n"A, B",Míra; Olav,\nCove,,Oslo\n'.encode()),
    "graph.ttl": (given_facts, b'@prefix : <urn:x:> .\n:a :r :b, "c"@en, [ :s 1.5 ] .\n'),
    "patterns.csv": (read_patterns, b"class,pattern,precision\ncity,mayor of -ENT- said,0.9\n"),
}


def damaged(data, rng):
    """Cut short, or with a few bytes, words or JSON values replaced, dropped or doubled."""
    if data[:2] == b"PK" and rng.random() < 0.7:  # or the checksum would catch nearly all
        book, copy = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
        victim = rng.choice(book.namelist())
        with zipfile.ZipFile(copy, "w") as target:
            for name in book.namelist():
                part = book.read(name)
                target.writestr(name, damaged(part, rng) if name == victim else part)
        return copy.getvalue()
    for _ in range(rng.randint(1, 3)):
        unit = rng.choice([rb"(?s).|$", rb"\w+|$", rb'"[^"]*"|\[[^][]*]|{[^{}]*}|\d+|$'])
        start, end = rng.choice([match.span() for match in re.finditer(unit, data)])
        new = rng.choice([b"", data[start:end] * 2, rng.randbytes(1), *rng.sample(PIECES, 5)])
        data = data[:start] + new + data[end:] * (rng.random() < 0.95)
    return data


@pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_a_result_or_one_message(name, tmp_path):
    (read, data), path = SAMPLES[name], Path(tmp_path, name)
    path.write_bytes(data)
    assert read(path)
    rng, refused = random.Random(0), 0
    for _ in range(COPIES):
        path.write_bytes(damaged(data, rng))
        try:
            read(path)
        except InputError as error:
            assert name in str(error)
            refused += 1
    assert refused or name == "docs.txt"
