"""Stage 3: find the values that were written after the cutoff, although their rows are older.

The end of the data is the one cutoff at which no value can know the future. So every check here
compares the database as it ends with the database as it would have stood some time before. A value
that was known from the start fits both about equally. One that was written later fits only the end.
"""
