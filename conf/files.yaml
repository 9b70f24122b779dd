# What every command that reads text files shares.
encoding: null      # UTF-8; or cp1252 for all text files, or cp1252:facts.csv for some
