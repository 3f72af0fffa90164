"""`Tars`: `index` finds a shard's members, `samples` groups them, and `labels` decodes theirs."""
