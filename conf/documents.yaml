# What every command that reads documents shares.
defaults:
  - files
  - _self_

layout: null        # the documents of plain text: blocks, gaps, lines or files; by default it tells
