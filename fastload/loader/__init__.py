"""`Loader`, and what it runs on.

The loader holds options and an order. Its *runtime* holds the threads, the buffers and the cache,
from the first pass until it is closed. An iterator keeps a few *jobs* in flight, each of which
builds one batch, and hands them over in order.
"""
