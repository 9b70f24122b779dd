import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from dsie_torch import InputError
from dsie_torch.encoding.encoder import TextEncoder
from dsie_torch.encoding.states import FrozenReader
from dsie_torch.nn import Candidates, Mentions
from dsie_torch.ragged import offsets_of
from dsie_torch.text.text import Text


def candidates(*rows):
    """Each row is a sentence, and the word spans of its head and its tail."""
    sentences = list(dict.fromkeys(text for text, _, _ in rows))
    words = " ".join(sentences).split()
    offsets = offsets_of(np.array([len(text.split()) for text in sentences]))
    numbers = np.array([sentences.index(text) for text, _, _ in rows])
    starts, ends = (
        (np.array([row[1:] for row in rows]) + offsets[numbers, None, None]).reshape(-1, 2).T
    )
    text, unknown = (
        Text(words, np.arange(len(words)), offsets, offsets[[0, -1]], [""]),
        -1 + 0 * starts,
    )
    mentions, pairs = Mentions(starts, ends, unknown, unknown, [], []), np.arange(len(starts))
    return Candidates(text, mentions, pairs.reshape(-1, 2), offsets[numbers[:, None] + [0, 1]])


@torch.no_grad()
def read(encoder, given):
    pieces = encoder.pieces(given)
    return encoder(pieces)[pieces.slots]


@torch.no_grad()
def by_hand(encoder, text, start, end):
    alone = encoder.tokenizer(text.split(), is_split_into_words=True, return_tensors="pt")
    states = encoder.model(alone["input_ids"])[0][0]
    inside = [at for at, word in enumerate(alone.word_ids()) if word in range(start, end)]
    return states[inside].mean(dim=0) if inside else torch.zeros(encoder.width)


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "modernbert"])
def test_a_span_is_the_mean_of_its_pieces_in_its_own_sentence(make_encoder, kind):
    encoder = TextEncoder(make_encoder(kind), layers=2)
    long, short = "Zoë Qx was born in \u200e Vrb , 東 京", "Ab Cd"
    rows = (long, (6, 7), (0, 2)), (short, (0, 1), (1, 2)), (long, (8, 10), (8, 10))
    contexts = (2, 6), (1, 1), (0, 10)
    for found, (text, *spans), context in zip(
        read(encoder, candidates(*rows)), rows, contexts, strict=True
    ):
        expected = torch.stack([by_hand(encoder, text, *span) for span in (*spans, context)])
        assert torch.allclose(found, expected, atol=1e-4)


def test_no_word_of_a_sentence_longer_than_the_encoder_is_lost(make_encoder):
    encoder = TextEncoder(make_encoder(max_position_embeddings=12))
    ((head, tail, _),) = read(encoder, candidates(("a " * 96 + "x y z", (0, 1), (98, 99))))
    assert torch.allclose(head, by_hand(encoder, "a " * 8, 0, 1), atol=1e-4)
    assert torch.allclose(tail, by_hand(encoder, "x y z", 2, 3), atol=1e-4)


def test_a_sentence_is_encoded_once_for_each_encoder(tiny, data, states, monkeypatch):
    monkeypatch.setattr("dsie_torch.encoding.states._CHUNK_WORDS", 2000)
    encoder, seen, given = TextEncoder(tiny), [], data.bags.candidates.take(np.arange(600))
    encoder.model.register_forward_hook(lambda _, __, output: seen.append(len(output[0])))
    first, again = (FrozenReader(encoder, states).read(given).of(slice(None)) for _ in range(2))
    assert sum(seen) == len(given.distinct_windows()[0])
    assert torch.equal(first, again)
    assert torch.allclose(first.float(), read(encoder, given), atol=5e-3)
    encoder.model.embeddings.LayerNorm.bias.data += 1
    assert not torch.equal(first, FrozenReader(encoder, states).read(given).of(slice(None)))


def pickled(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def with_code(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (folder / "config.json").write_text(json.dumps(config))


def other_weights(folder):
    save_file({"other": torch.ones(1)}, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (pickled, "pickled weights"),
        (with_code, "custom code"),
        (other_weights, "weights lack"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "cannot be used"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: [file.unlink() for file in folder.glob("tok*")], "tokenizer"),
        (shutil.rmtree, "is no folder"),
    ],
)
def test_an_unsafe_or_broken_encoder_is_refused(tiny, tmp_path, spoil, problem):
    folder = shutil.copytree(tiny, tmp_path / "encoder")
    spoil(folder)
    with pytest.raises(InputError, match=problem):
        TextEncoder(folder)
    assert not (folder / "ran").exists()
