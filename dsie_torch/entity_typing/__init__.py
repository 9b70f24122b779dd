"""What differs when one entity is given a type: the dictionary, mentions and features."""
