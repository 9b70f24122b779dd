"""Readers and writers, one for each format. Nothing here imports torch."""
