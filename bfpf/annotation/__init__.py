"""A person labelling a sheet: choosing rows, keeping answers and estimating accuracy. There is no HTTP here.

Its modules import all that they need at their top, since two threads cannot import transformers at once.
"""
