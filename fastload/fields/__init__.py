"""The parts of a sample that the core loads and transforms.

A *field* is a *source* (a path, bytes or decoded pixels) with a *spec*, which says what role it has
(photo, mask, boxes, ...) and how to read it. All fields of one sample get the same random draws. An
*item* is a source in the form that the core reads.
"""
