"""Tokens, sentences and names. Nothing here imports torch."""
