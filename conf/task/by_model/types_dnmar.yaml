# @package _global_
# A dictionary lists too many types, not too few: a listed type is cheap to leave out.
model:
  alpha_MIT: 3  # at 1, some seeds learn nothing
  alpha_MID: 100

data:
  features: full  # this model has no prior, so its scorer reads the name too
