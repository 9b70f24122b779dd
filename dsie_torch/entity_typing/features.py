"""What the scorer reads of one mention."""

from dsie_torch.data.templates import Template


def _template(name: str, *parts: str, ngram: int = 0) -> Template:
    """Each part reads "VIEW FROM TO", where `<` is the mention's start and `>` its end."""
    spelt = [part.replace("<", "head.start").replace(">", "head.end") for part in parts]
    return Template(name, "none", spelt, ngram)


CONTEXT_TEMPLATES = [
    _template("shape", "shape < >"),
    _template("before", "word <-1 <"),
    _template("before", "word <-2 <"),
    _template("after", "word > >+1"),
    _template("after", "word > >+2"),
    _template("around", "pattern <-1 <", "pattern > >+1"),
    _template("word just before", "word <-3 <", ngram=1),
    _template("word just after", "word > >+3", ngram=1),
]
TOPIC_TEMPLATES = [
    _template("word before", "word <-12 <", ngram=1),
    _template("word after", "word > >+12", ngram=1),
]
_SURROUNDINGS = [_template("bias"), *CONTEXT_TEMPLATES, *TOPIC_TEMPLATES]
# Without the name's own words a scorer cannot copy the dictionary, so it is a second witness
# beside the prior. `full` is for a model that has no prior.
MENTION_FEATURES = {
    "context": _SURROUNDINGS,
    "full": [
        *_SURROUNDINGS,
        _template("word of the name", "word < >", ngram=1),
        _template("ending", "suffix >-1 >"),
    ],
}
