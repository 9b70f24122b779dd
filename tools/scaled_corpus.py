"""Write a generated OpenNRE file with the dimensions of the full NYT set, or a multiple of them.

At scale 1: 570,000 sentences, 290,000 bags, 53 labels, bags of up to 5,500. Words follow Zipf's
law; a sentence that states a fact has one of its relation's cue words between the names.
"""

import argparse
from pathlib import Path

import numpy as np
import orjson

SENTENCES, BAGS, RELATIONS, LARGEST = 570_000, 290_000, 52, 5_500
TYPES = ("PERSON", "LOCATION", "ORGANIZATION")
LENGTH = 36


def zipf(rng, values, size):
    return (values ** rng.random(size)).astype(np.int64) - 1


def spell(number):
    return "".join(
        "etaoinshrdlucmfwypvbgkjqxz"[int(digit, 26)] for digit in np.base_repr(number, 26)
    )


def bag_sizes(rng, scale):
    bags, sentences = round(BAGS * scale), round(SENTENCES * scale)
    sizes = np.minimum((rng.random(bags) ** -0.55).astype(np.int64), LARGEST)
    sizes[: max(1, round(scale))] = min(LARGEST, sentences // 20)
    return sizes + np.bincount(
        rng.integers(1, bags, max(0, sentences - sizes.sum())), minlength=bags
    )


def write_corpus(path, scale, seed=0):
    rng = np.random.default_rng(seed)
    sizes = bag_sizes(rng, scale)
    words = np.array([spell(number) for number in range(100_000)], object)
    cues = rng.choice(words[300:5_000], (RELATIONS, 20))
    signatures = rng.integers(len(TYPES), size=(RELATIONS + 20, 2)).tolist()
    with path.open("wb") as stream:
        for bag, size in enumerate(sizes.tolist()):
            related = rng.random() < (0.08 if size < 5 else 0.4) or size == LARGEST
            facts = np.unique(zipf(rng, RELATIONS + 1, rng.choice((1, 1, 2, 3)))) if related else []
            types = signatures[facts[0] if related else rng.integers(len(signatures))]
            listed = [f"r{fact}" for fact in facts if rng.random() < 0.8] or ["NA"]
            names = [spell(number).capitalize() for number in (bag // 3, bag + len(sizes))]
            for row, tokens in enumerate(words[zipf(rng, len(words), (size, LENGTH))].tolist()):
                first, gap = 2 + (bag + row) % 8, 2 + int(22 * rng.random() ** 2)
                tokens[first], tokens[first + gap] = names
                if related and rng.random() < (0.9 if row == 0 else 0.4):
                    tokens[first + gap - 1] = cues[rng.choice(facts), zipf(rng, 21, 1)[0]]
                head, tail = (
                    {"pos": [at, at + 1], "type": TYPES[kind]}
                    for at, kind in zip((first, first + gap), types, strict=True)
                )
                for relation in listed if row == 0 else listed[:1]:
                    line = {"token": tokens, "h": head, "t": tail, "relation": relation}
                    stream.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    options.output.parent.mkdir(parents=True, exist_ok=True)
    write_corpus(options.output, options.scale)
