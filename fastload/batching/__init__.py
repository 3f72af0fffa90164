"""From a request to a batch. `builder.BatchBuilder.build` lists the stages in order.

Each sample is *flattened* once, into a list of *leaves* and a *schema* that says how they were
nested and which of them are fields. From then on it is a *row*, which ends as a result or as an
error. Recovery drops or replaces the rows that failed. *Collation* stacks each leaf over the rows,
and puts the nest together again.
"""
