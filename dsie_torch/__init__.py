"""Find the facts and names that a table lacks, from text."""
