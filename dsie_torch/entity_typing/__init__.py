"""What differs when one entity is given a type: its features, the names' prior and the votes."""
