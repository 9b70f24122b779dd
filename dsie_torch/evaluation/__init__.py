"""Protocols, curves and plots. Nothing here imports torch."""
