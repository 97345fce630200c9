"""The operator's desk: the functions that the commands, the review page and the report share.

Each takes a connection to the store and returns plain data. Only `steering` and `labelling` write.
"""
