"""Casual text whose names have planted types, and a dictionary that lists too many."""

import random

import pandas as pd

USES = {
    "band": ("listening to {} all day", "the new album by {} rocks", "got tickets for {} tonight"),
    "city": ("just landed in {} again", "the weather in {} is awful", "moving to {} next month"),
    "phone": ("my {} needs charging now", "dropped my {} on the floor", "new case for the {} came"),
}
OPENINGS = ("so", "well", "ugh", "okay", "yes", "today", "honestly", "wow")


def plant(count=240, seed=0):
    """The documents, the dictionary and each name's true type. A third of them are unlisted."""
    rng = random.Random(seed)
    truth = {}
    while len(truth) < count:
        name = "".join(rng.choice("bdgklmnprstvz") + rng.choice("aeiou") for _ in range(4))
        truth[name.title()] = rng.choice(list(USES))
    documents, rows = [], []
    for number, (name, kind) in enumerate(truth.items()):
        for _ in range(8):
            text = f"{rng.choice(OPENINGS)} {rng.choice(USES[kind]).format(name)}"
            documents.append(rng.choice([text, text, text, text.lower(), text.upper()]))
        if number % 3:
            spurious = [rng.choice(list(USES))] * (number % 2)
            rows += [(name.lower(), one) for one in dict.fromkeys([kind, *spurious])]
    rng.shuffle(documents)
    return documents, pd.DataFrame(rows, columns=["entity", "type"]), truth


def conll(truth):
    lines = []
    for number, (name, kind) in enumerate(truth.items()):
        words = USES[kind][number % 3].format(name).split()
        lines += [*(f"{word}\t{f'B-{kind}' if word == name else 'O'}" for word in words), ""]
    return "\n".join(lines)
