"""What differs when one entity is given a type: features, prior, votes and unlisted names."""
