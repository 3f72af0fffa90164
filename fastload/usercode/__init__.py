"""Running the user's Python: datasets, samplers, transforms and `collate_fn`.

Each call has a *key*, a 64-bit number that follows from the seed, the epoch and the sample's
position. The key seeds `fl.rng()`, and on the main thread the global generators, which are put
back afterwards. A call that fails leaves its exception as a value, so the other samples go on.
"""
