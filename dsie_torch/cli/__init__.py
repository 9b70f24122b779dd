"""Hydra and nothing else: the library never sees a config object."""
