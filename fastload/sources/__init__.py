"""Datasets that know their files beforehand.

A *source* gives the loader a *table* with a column for each field, so that no Python runs for each
sample. It also has `__getitem__`, so that a `Subset` or a `ConcatDataset` can hold it.
"""
