"""Names and their types from a spaCy pipeline, for those who have one."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from dsie_torch.errors import InputError
from dsie_torch.reading.mentions import Found, MentionFinder
from dsie_torch.text.text import Text

_NOT_NAMES = frozenset({"CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"})
_POSSESSIVES = "'s", "\u2019s", "'", "\u2019"


@cache
def _pipeline(name: str) -> Any:
    try:
        import spacy

        return spacy.load(name, exclude=["lemmatizer"])
    except ImportError as error:
        raise InputError("spacy= needs spaCy: pip install spacy") from error
    except OSError as error:
        problem = f"spacy={name}: no such pipeline is installed, and no such folder"
        raise InputError(problem) from error


def _span(entity: Any, origin: int) -> tuple[int, int, str]:
    """Without the article and the possessive that English pipelines take in."""
    entity = entity[1:] if len(entity) > 1 and entity[0].lower_ == "the" else entity
    entity = entity[:-1] if len(entity) > 1 and entity[-1].lower_ in _POSSESSIVES else entity
    return origin + entity.start_char, origin + entity.end_char, entity[0].ent_type_


def _pieces(text: Text, most: int) -> Iterator[tuple[str, int]]:
    """A window at a time, since spaCy refuses a long text."""
    starts, ends = text.characters.starts[text.windows[:-1]], text.characters.ends
    for start, end in zip(starts.tolist(), ends[text.windows[1:] - 1].tolist(), strict=True):
        for origin in range(start, end, most):
            yield text.string[origin : min(origin + most, end)], origin


class SpacyFinder(MentionFinder):
    """Only the pipeline's `name`, or its folder's path, is saved."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = str(Path(name).expanduser())

    def opened(self) -> SpacyFinder:
        """Fail now if the pipeline is missing."""
        _pipeline(self.name)
        return self

    def forward(self, text: Text) -> Found:
        pipeline = _pipeline(self.name)
        parsed = pipeline.pipe(_pieces(text, pipeline.max_length), as_tuples=True, batch_size=16)
        spans = (
            _span(entity, origin)
            for doc, origin in parsed
            for entity in doc.ents
            if entity.label_ not in _NOT_NAMES
        )
        return Found.of_characters(text, spans)
