method: local_search
restarts: 20
relabel_move: true    # every sentence labelled r takes r'
witness_move: true    # a fact's only sentence hands it to another
label_move: true      # a label that the table lacks is opened or closed
random_starts: false  # uniform labels, as in the paper, instead of a sampled label set
