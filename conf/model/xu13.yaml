# Pseudo-relevance feedback fills the table, then MultiR trains (Xu et al. 2013).
name: xu13
added_facts: 0.5  # for each fact that a relation has, at most
