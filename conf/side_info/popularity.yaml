# alpha_MID grows with the facts that the table has on both entities.
popularity: true
alignment: false
gamma: 0.25
