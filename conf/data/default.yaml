# Give `train`, or `docs` and `facts`. With no files, a generated corpus is used.
train: null
docs: null
facts: null
aliases: null
dev: null
test: null
kb: null
hide_facts: 0.0
min_count: 2
features: context  # or full, which also reads the names
