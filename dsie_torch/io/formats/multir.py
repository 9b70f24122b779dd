"""MultiR's protobuf: length-prefixed bags whose features come ready-made."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cache
from typing import IO, Any

import numpy as np
from google.protobuf import descriptor_pb2, message_factory, proto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from dsie_torch.errors import InputError
from dsie_torch.io.corpus import BadRow, CorpusBuilder, GivenFeatures
from dsie_torch.io.formats.locate import NOWHERE

_SCHEMA = {
    "Mention": ("filename", "sourceId", "destId", "feature", "sentence"),
    "Relation": ("sourceGuid", "destGuid", "relType", "mention"),
}


@cache
def bag_message() -> Any:
    """The class of a `Relation` message."""
    file, kinds = descriptor_pb2.FileDescriptorProto(name="multir.proto"), _kinds()
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, name in enumerate(fields, 1):
            message.field.add(name=name, number=number, **kinds.get(name, kinds["text"]))
    pool = DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Relation"))


def _kinds() -> dict[str, dict[str, Any]]:
    field = descriptor_pb2.FieldDescriptorProto
    one, many = {"label": field.LABEL_OPTIONAL}, {"label": field.LABEL_REPEATED}
    return {
        "text": {"type": field.TYPE_STRING, **one},
        "sourceId": {"type": field.TYPE_INT32, **one},
        "destId": {"type": field.TYPE_INT32, **one},
        "feature": {"type": field.TYPE_STRING, **many},
        "mention": {"type": field.TYPE_MESSAGE, "type_name": "Mention", **many},
    }


def looks_like(start: bytes) -> bool:
    """Whether a file begins with a length and then a `Relation`'s first two fields."""
    body = start.lstrip(bytes(range(128, 256)))[1:]
    return len(body) > 2 and body[0] == 0x0A and body[2 + body[1] : 3 + body[1]] == b"\x12"


def _add_bag(corpus: CorpusBuilder, bag: Any) -> Iterator[Sequence[str]]:
    """Add an instance for each mention, and give its features."""
    if not bag.mention:
        corpus.notes["bags with no sentence, which give no instance"] += 1
    head, tail, relations = bag.sourceGuid, bag.destGuid, bag.relType
    for mention in bag.mention:
        text, features = mention.sentence, list(mention.feature)
        if bytes in map(type, (head, tail, relations, text, *features)):  # as proto2 gives them
            raise BadRow("a field is not UTF-8 text")
        sentence = corpus.sentence(text)
        corpus.instance(
            corpus.mention(sentence, NOWHERE, head, head),
            corpus.mention(sentence, NOWHERE, tail, tail),
            relations.split(","),
        )
        yield features


def add_bags(corpus: CorpusBuilder, stream: IO[bytes], path: str) -> None:
    names: dict[str, int] = {}
    ids, offsets, bags = array("i"), array("q", [0]), 0
    while True:
        bags += 1
        try:
            bag = proto.parse_length_prefixed(bag_message(), stream)
        except (DecodeError, ValueError, OverflowError, MemoryError) as error:
            raise InputError(f"{path}, bag {bags}: broken protobuf message ({error})") from error
        if bag is None:
            break
        try:
            for features in _add_bag(corpus, bag):
                ids.extend({names.setdefault(name, len(names)): None for name in features})
                offsets.append(len(ids))
        except BadRow as problem:
            raise InputError(f"{path}, bag {bags}: {problem}") from problem
    corpus.given = GivenFeatures(list(names), np.array(ids), np.array(offsets))
