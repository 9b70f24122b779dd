method: exact
max_nodes: 100000  # for each bag; past it the best found is kept and counted
