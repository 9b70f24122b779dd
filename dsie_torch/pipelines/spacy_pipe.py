"""`nlp.add_pipe("dsie", config={"model_dir": ...})`. spaCy imports this whenever it starts."""

from typing import Any

from spacy.language import Language
from spacy.tokens import Doc


class FactsPipe:
    """Sets `doc._.facts`: a dict for each fact, best first, whose offsets count `doc.text`."""

    def __init__(self, model_dir: str, min_score: float | None, use_ents: bool) -> None:
        from dsie_torch.pipelines.extractor import Extractor

        self._extractor, self._use_ents = Extractor.load(model_dir), use_ents
        self._reading: dict[str, Any] = {"min_score": min_score, "workers": 1}
        if not Doc.has_extension("facts"):
            Doc.set_extension("facts", default=None)

    def __call__(self, doc: Doc) -> Doc:
        from dsie_torch.io.documents import Document
        from dsie_torch.io.wrapping import unwrapped

        doc._.facts = []
        if doc.text.strip():
            own = doc if self._use_ents else Document("0", unwrapped(doc.text))
            rows = self._extractor.extract([own], **self._reading).facts
            for column in rows.filter(regex="^(head_|tail_)?(start|end)$"):
                rows = rows.assign(**{column: rows[column] + rows["sentence_start"]})
            doc._.facts = rows.drop(columns=["document", "source"]).to_dict("records")
        return doc


@Language.factory(
    "dsie", default_config={"min_score": None, "use_ents": False}, assigns=["doc._.facts"]
)
def make_pipe(
    nlp: Language, name: str, model_dir: str, min_score: float | None, use_ents: bool
) -> FactsPipe:
    return FactsPipe(model_dir, min_score, use_ents)
