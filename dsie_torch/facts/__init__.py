"""From scored candidates to one row for each fact, and to what the text makes of the table."""
