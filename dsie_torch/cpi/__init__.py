"""Context pattern induction (Talukdar et al. 2006) and a CRF tagger. Nothing imports torch."""
