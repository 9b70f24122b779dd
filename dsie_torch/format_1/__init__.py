"""All that exists only to open folders of format version 1, and to apply their extractors."""
