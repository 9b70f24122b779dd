defaults:
  - popularity
  - alignment
  - _self_

popularity: true
