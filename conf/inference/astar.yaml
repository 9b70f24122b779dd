method: astar
max_memory_mb: 1024  # for each bag
