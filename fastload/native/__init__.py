"""The Python side of the C core.

An *op* describes a transform. A *recipe* is an op that has been compiled for samples with certain
field specs. A *load* takes some samples through the core, and through any Python steps, into
*buffers* that go back to their pool when the last view of them dies.
"""
