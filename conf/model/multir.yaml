# The table and the text agree exactly (Hoffmann et al. 2011).
name: multir
alpha_MIT: .inf
alpha_MID: .inf
