# @package _global_
# For typing: each mention takes those listed types of its name that the text likely means.
defaults:
  - mintz
  - override /side_info: alignment

model:
  name: mintz_star
