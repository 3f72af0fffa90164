# Collation's loops over Python objects.

def types_of(values):
    """Hashable, and quick where they are all one."""
    kind = None
    for value in values:
        if kind is None:
            kind = type(value)
        elif type(value) is not kind:
            return frozenset(map(type, values))
    return (kind,)


def fill_with_floats(rows, double[:, ::1] out):
    cdef Py_ssize_t y, x
    cdef list row
    for y in range(out.shape[0]):
        row = rows[y]
        if len(row) != out.shape[1]:
            return False
        for x in range(out.shape[1]):
            if type(row[x]) is not float:
                return False
            out[y, x] = row[x]
    return True


