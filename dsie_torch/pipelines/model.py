"""`RelationModel`, the name under which the pipelines take a `Model`."""

from dsie_torch.io.model_folder import load_part
from dsie_torch.nn import Model as RelationModel

__all__ = ["RelationModel", "load_part"]
