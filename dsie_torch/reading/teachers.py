"""Two pretrained models that teach a reader and are not saved with it: of names, and entailment."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from dsie_torch.errors import require
from dsie_torch.nn.eight_bits import at_full_speed
from dsie_torch.nn.precision import fast_dtype
from dsie_torch.reading.mentions import Found, MentionFinder
from dsie_torch.text.text import Text

_LONGEST, _BATCH = 256, 2048  # word pieces: of one input, and of a batch with its padding
_UNSURE = 0.4  # below the confidence in a name of the table, whose edges the user chose


class _Frozen:
    def __init__(self, name: str, job: str, device: torch.device) -> None:
        from dsie_torch.encoding.pretrained import open_pretrained  # an optional extra

        self._tokenizer, model = open_pretrained(name, None, 1, job)
        self._model = model.to(device, fast_dtype(device)).eval()  # or each call would cast it
        self.labels = [label for _, label in sorted(model.config.id2label.items())]

    @torch.no_grad()
    def __call__(self, *texts: Sequence[str]) -> Iterator[tuple[int, Any, np.ndarray]]:
        """Each input's number, its pieces and its chances. Like lengths share a batch."""
        read = self._tokenizer(*map(list, texts), truncation=True, max_length=_LONGEST)
        lengths = np.array([len(ids) for ids in read["input_ids"]])
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            batch, order = np.split(order, [_BATCH // lengths[order[0]]])
            rows = {key: [values[at] for at in batch] for key, values in read.items()}
            inputs = self._tokenizer.pad(rows, padding_side="right", return_tensors="pt")
            with at_full_speed(self._model):
                chances = self._model(**inputs.to(self._model.device)).logits.float().softmax(-1)
            for at, own in zip(batch.tolist(), chances.cpu().numpy(), strict=True):
                yield at, read[at], own


class Entailment:
    def __init__(self, name: str, device: torch.device) -> None:
        self._model = _Frozen(name, "entailment model", device)
        entailed = [label.lower().startswith("entail") for label in self._model.labels]
        require(sum(entailed) == 1, f"entailment model {name} has no label 'entailment'")
        self._entailed = entailed.index(True)

    def __call__(
        self, passages: Sequence[str], claims: Sequence[str], progress: bool = False
    ) -> np.ndarray:
        """The chance that each claim follows from its passage."""
        chances, quiet = np.zeros(len(claims)), None if progress else True
        answers = self._model(passages, claims) if len(claims) else ()
        for at, _, own in tqdm(answers, "judging by the phrases", len(claims), disable=quiet):
            chances[at] = own[self._entailed]
        return chances


class PretrainedNames(MentionFinder):
    """From a model that gives words tags such as `B-PER`, `I-PER` and `O`."""

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__()
        self._model = _Frozen(name, "tagger", device)
        require("O" in self._model.labels, f"tagger {name} has no label 'O'")

    def _tags(self, text: Text) -> np.ndarray:
        """[tokens] by each one's first piece."""
        tags, starts = np.full(len(text.tokens), "O", object), text.characters.starts
        sentences = [*pairwise(text.sentence_offsets.tolist())]
        for at, pieces, chances in self._model([text.spell(*one) for one in sentences]):
            (first, end), best = sentences[at], chances.argmax(1)
            for token in range(first, end):
                if (piece := pieces.char_to_token(starts[token] - starts[first])) is not None:
                    tags[token] = self._model.labels[best[piece]]
        return tags

    def forward(self, text: Text) -> Found:
        tags = self._tags(text)
        names, kinds = np.unique([tag.split("-", 1)[-1] for tag in tags], return_inverse=True)
        joined = (np.array(text.words, object)[text.tokens] == "-") & ~text.spacing
        joined &= ~np.roll(text.spacing, -1) & (np.roll(kinds, 1) == np.roll(kinds, -1))
        kinds[joined] = np.roll(kinds, 1)[joined]  # `Bin-Nun` was one word where the model learned
        opens = np.array([tag[0] in "BSU" for tag in tags]) & text.spacing
        opens |= np.diff(kinds, prepend=-1) != 0
        edges = np.union1d(np.flatnonzero(opens), text.sentence_offsets)
        start, end = edges[:-1], edges[1:]
        sure = np.full(len(start), _UNSURE, np.float32)
        return Found(start, end, sure, kinds[start], names.tolist()).take(
            names[kinds[start]] != "O"
        )
