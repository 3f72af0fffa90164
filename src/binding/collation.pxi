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


cdef bint is_deeper(value, int levels) except -1:
    if isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, (list, tuple)):
        return False
    elif len(value) > 8 and type(value[0]) in (int, float) and type(value[-1]) in (int, float):
        return not levels
    if not levels:
        return True
    for part in value:
        if is_deeper(part, levels - 1):
            return True
    return False


def first_too_deep(samples, int levels):
    for at, sample in enumerate(samples):
        if is_deeper(sample, levels):
            return at


def pluck(rows, key):
    return [row[key] for row in rows]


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
