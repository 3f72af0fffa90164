"""`Coco`, and the reading of its annotation file.

`file` streams the JSON into compact columns. Beside it is a module for each kind of record.
"""
