"""From documents to linked mentions and their pairs, and the networks that learn to read them."""

from dsie_torch.reading.linking import Linker, Links, ShortForms
from dsie_torch.reading.mentions import Found, MentionFinder

__all__ = ["Found", "Linker", "Links", "MentionFinder", "ShortForms"]
