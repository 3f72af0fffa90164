"""Which samples, in what order, on which rank.

An *epoch* is one order of the samples, and a *pass* is one iteration over the loader. The order
comes from the loader's own shuffle, a sampler or a *stream* (an iterable dataset). *Sharding* cuts
each step of it into a run for each rank, and such a run becomes a *request* for one batch. A
*checkpoint* is the seed and the place in the order.
"""
