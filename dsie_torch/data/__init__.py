"""Features and bags, as flat arrays plus offsets."""
