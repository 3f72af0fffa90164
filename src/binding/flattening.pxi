# The walk over a sample. fastload/batching/schema.py reads the tokens that it leaves.

cdef enum:  # as schema.Kind
    SCALAR, BOXES, KEEP, NEST

cdef Py_ssize_t LONG_SIGNAL = 4096  # floats


@cython.freelist(64)
cdef class Flat:
    cdef public object schema, original, op
    cdef public bint is_shared
    cdef public list leaves
    cdef public tuple specs, sources

    def with_values(self, list leaves, tuple sources):
        cdef Flat flat = Flat.__new__(Flat)
        flat.schema, flat.op, flat.specs = self.schema, self.op, self.specs
        flat.leaves, flat.sources, flat.is_shared = leaves, sources, self.is_shared
        return flat


cdef class Walker:
    cdef object kinds, schemas, entries_of, beside_boxes, mark
    cdef int levels
    # Tokens, their schema and whether it has fields; the next sample is usually alike. They are in a
    # list, since threads share the walker, and replacing a cdef attribute is not atomic.
    cdef list last

    def __init__(self, kinds, schemas, entries_of, beside_boxes, mark, int levels):
        self.kinds, self.schemas, self.mark, self.levels = kinds, schemas, mark, levels
        self.entries_of, self.beside_boxes, self.last = entries_of, beside_boxes, [(None,)]

    def __call__(self, sample):
        cdef Flat flat = Flat.__new__(Flat)
        cdef list tokens = []
        flat.original, flat.leaves, flat.specs, flat.sources = sample, [], (), ()
        flat.is_shared = True
        self.walk(sample, 0, self.beside_boxes is not None, tokens, flat.leaves)
        cdef tuple last = self.last[0]
        if tokens != last[0]:
            schema = self.schemas[tuple(tokens)]
            self.last[0] = last = tokens, schema, len(schema.fields) > 0
        flat.schema = last[1]
        if self.mark is not None and (sample is None or last[2] is True):
            self.mark(flat)
        return flat

    cdef int check_depth(self, int depth) except -1:
        if depth < self.levels:
            return 0
        raise ValueError(f"it holds itself, or its levels are past the limit nesting={self.levels}")

    cdef bint is_data(self, list values, int depth) except -1:
        """Whether it has only numbers, text and None, or such lists."""
        self.check_depth(depth)
        if len(values) > LONG_SIGNAL and type(values[0]) is float and type(values[-1]) is float:
            return True  # reading each of them would take as long as collating it
        for value in values:
            if type(value) is float or type(value) is int:
                continue
            if not (self.is_data(<list>value, depth + 1) if type(value) is list else self.kinds[type(value)] == SCALAR):
                return False
        return True

    cdef int walk(self, value, int depth, bint marks, list tokens, list leaves) except -1:
        kind = type(value)
        cdef int code = NEST if kind is tuple or kind is dict else SCALAR if kind is int else self.kinds[kind]
        if code == KEEP:
            tokens.append(None)
            return self.walk(value.value, depth, False, tokens, leaves)
        if code == NEST and depth and isinstance(value, list) and self.is_data(<list>value, depth):
            code = SCALAR
        cdef tuple entries = self.open(value) if code == NEST else None
        if entries is None:
            tokens.append(kind)
            leaves.append(value)
            return 0
        self.check_depth(depth)
        for part in entries[1] if marks else ():
            if type(part) is not int and <int>self.kinds[type(part)] == BOXES:
                value = self.beside_boxes(value)
                entries, kind = self.open(value), type(value)
                break
        tokens.append(entries[0])
        tokens.append(kind)
        if kind is not tuple and kind is not dict and kind is not list:
            leaves.append(value)  # the model for a copy
        for part in entries[1]:
            self.walk(part, depth + 1, marks, tokens, leaves)
        return 0

    cdef tuple open(self, value):
        """Its keys, or for a plain sequence their number, and its values. None for a leaf."""
        if type(value) is tuple or type(value) is list:
            return len(value), value
        entries = value if type(value) is dict else self.entries_of(value)
        return None if entries is None else (tuple(entries), entries.values())


def columns_of(list samples):
    """Each leaf's values over the samples, or None unless they have one schema."""
    schema = (<Flat?>samples[0]).schema
    for sample in samples:
        if (<Flat?>sample).schema is not schema:
            return None
    cdef Py_ssize_t at
    return [[(<Flat>sample).leaves[at] for sample in samples] for at in range(len((<Flat>samples[0]).leaves))]


def first_with_fields(list samples):
    for sample in samples:
        if sample is not None and (<Flat?>sample).specs:
            return sample
