# @package _global_
data:
  features: full  # this model has no prior, so its scorer reads the name too
