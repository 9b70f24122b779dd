"""From raw documents and a table of facts to mentions, bags and ranked new facts."""
