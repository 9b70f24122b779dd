# alpha_MIT is scaled by the group of the relation.
popularity: false
alignment: true
# Estimated from the data if all are empty; otherwise unlisted relations are small.
groups:
  large: []
  medium: []
  small: []
