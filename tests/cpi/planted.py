"""Invented text with known classes of names."""

import random

CLASSES = {
    "city": [
        "The mayor of {} resigned on {day}.",
        "They flew to {} last week.",
        "Floods closed roads near {} overnight.",
        "Residents of {} and {peer} voted twice.",
    ],
    "firm": [
        "Shares in {} fell sharply on {day}.",
        "A spokesman for {} declined to comment.",
        "Regulators fined {} again.",
        "Rivals such as {} or {peer} cut prices.",
    ],
    "person": [
        "Critics told Minister {} to resign.",
        "The award went to {}, who thanked everyone.",
        "Police questioned {} on {day}.",
    ],
    "drug": [
        "Patients were given {} twice daily.",
        "A dose of {} lowered blood pressure.",
        "Doctors prescribe {} for pain.",
    ],
}
SHARED = ["Nobody expected news about {} that soon.", "We wrote about {} before."]
DAYS = ["Monday", "Tuesday", "Friday"]


def planted(size=40, documents=400, seed=0):
    """Documents, and each class's names."""
    rng = random.Random(seed)
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    words = iter(dict.fromkeys("".join(rng.sample(syllables, 3)) for _ in range(20 * size)))
    names = {
        "city": [next(words).title() for _ in range(size)],
        "firm": [f"{next(words).title()} {rng.choice(['Corp', 'Labs'])}" for _ in range(size)],
        "person": [f"{next(words)} {next(words)}".title() for _ in range(size)],
        "drug": [next(words) + rng.choice(["", "", " acid", "-2"]) for _ in range(size)],
    }

    def sentence():
        label = rng.choice(list(CLASSES))
        name, peer = rng.sample(names[label], 2)
        return rng.choice(CLASSES[label] * 3 + SHARED).format(name, peer=peer, day=rng.choice(DAYS))

    texts = [" ".join(sentence() for _ in range(5)) for _ in range(documents)]
    return [*texts, "The minister spoke. " * 9], names
