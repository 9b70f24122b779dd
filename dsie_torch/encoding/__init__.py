"""`scorer=encoder`: a small network over the states of a pretrained text encoder."""
