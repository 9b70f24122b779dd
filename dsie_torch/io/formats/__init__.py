"""A parser for each format of labelled instances."""
