"""Notice a model that labels everything, or nothing."""

import numpy as np

from dsie_torch.data.bags import Bags

_ENOUGH_SENTENCES = 20
_MOST_MISSING = 10  # facts that the table is believed to lack, for each that it has


def diagnose(
    predicted: np.ndarray,
    bags: Bags,
    coverage: float = 1,
    has_alphas: bool = True,
    missing: int = 0,
) -> str | None:
    """Why the labels that a model gives its training sentences are a collapse, if they are.

    `coverage` is the share of the stated facts that the table is thought to have. At 0, any
    sentence may rightly have a label. `missing` counts the facts that the last epoch added.
    """
    has_fact = bags.facts.any(axis=1)
    related, labelled = np.repeat(has_fact, np.diff(bags.offsets)), predicted > 0
    if labelled.sum() < 0.1 * has_fact.sum():
        return (
            f"only {labelled.sum():,} training sentences get a relation, though {has_fact.sum():,} "
            "pairs have a fact" + ": raise model.alpha_MIT" * has_alphas
        )
    if coverage == 0:
        return None
    # The more of the text the table covers, the more of the rest may really be missing from it.
    strays = labelled[~related]
    missed = related.sum() * (1 / coverage - 1) / max(len(strays), 1)
    limit = min(0.95, min(0.65, 0.25 + related.mean()) + missed)
    if len(strays) >= _ENOUGH_SENTENCES and strays.mean() > limit:
        return (
            f"{strays.mean():.0%} of the training sentences whose pair has no fact get a "
            "relation" + ": raise model.alpha_MID" * has_alphas
        )
    # A perceptron that has begun to believe itself hides it behind its averaged weights.
    if missing > max(_MOST_MISSING * bags.facts.sum() / coverage, len(bags) / 10):
        return (
            f"the model came to believe in {missing:,} facts that the table lacks, against "
            f"{bags.facts.sum():,} that it has" + ": raise model.alpha_MID" * has_alphas
        )
    return None
