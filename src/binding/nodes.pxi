# Recorded images. fastload/deferral/__init__.py explains the terms.

cdef int MOST_DEPTH = 100  # of a chain of nodes; a longer one is computed where it stands
cdef dict DTYPE_CODES = {name: code for code, name in enumerate(DTYPES)} | {"bool": 0}


@cython.no_gc  # nodes make no cycle, and there are many
@cython.final
cdef class Node:
    cdef readonly int channels, height, width
    cdef readonly str dtype, op
    cdef readonly Node parent
    cdef readonly tuple args, fill
    cdef readonly object operand
    cdef public object value, call, file
    cdef public tuple inset
    cdef public Recipe recipe
    cdef int depth

    def __init__(self, int channels, int height, int width, str dtype, value=None, inputs=()):
        self.set_shape(channels, height, width, dtype)
        self.value = value
        for one in inputs:
            self.follow(one)

    cdef int set_shape(self, int channels, int height, int width, str dtype) except -1:
        if min(channels, height, width) < 1 or <int64_t>height * width >= 1 << 28 or dtype not in DTYPE_CODES:
            raise ValueError(f"the core has no image of {channels}x{height}x{width} {dtype}")
        self.channels, self.height, self.width, self.dtype = channels, height, width, dtype
        return 0

    cdef int follow(self, Node earlier) except -1:
        self.depth = max(self.depth, 1 + (earlier.depth if earlier.value is None else 0))
        if self.depth > MOST_DEPTH:
            raise OverflowError("too many steps have been recorded")
        return 0

    @property
    def shape(self):
        return self.channels, self.height, self.width, self.dtype

    @property
    def root(self):
        return self.find_root()

    cdef Node find_root(self):
        cdef Node node = self
        while node.value is None and node.parent is not None:
            node = node.parent
        return node

    cpdef Node then(self, str op, tuple args=(), tuple size=None, tuple fill=(), int channels=0, operand=None):
        cdef Node node = Node.__new__(Node)
        width, height = (self.width, self.height) if size is None else size
        node.set_shape(channels or self.channels, height, width, self.dtype if operand is None else operand.dtype)
        node.parent, node.op, node.args, node.fill, node.operand = self, op, args, fill, operand
        node.follow(self)
        return node

    cpdef Node moved(self, str op, tuple args, tuple size=None):
        cdef Node part
        if self.inset is not None and op == "crop":
            left, top, part = self.inset
            left, top = args[0] - left, args[1] - top
            if 0 <= left <= part.width - size[0] and 0 <= top <= part.height - size[1]:
                return part.moved(op, (left, top, *size), size)
        if self.op != "lookup" or self.value is not None:
            return self.then(op, args, size)
        return self.parent.then(op, args, size).then("lookup", (), None, (), 0, self.operand)

    cpdef Node with_channels(self, channels):
        cdef tuple chosen = tuple(channels)
        cdef Node table
        if chosen == tuple(range(self.channels)):
            return self
        if self.value is None and self.op == "lookup":
            table = self.operand
            if table.channels > 1:
                table = Node(len(chosen), 1, 256, table.dtype, table.value[list(chosen)])
            return self.parent.with_channels(chosen).then("lookup", (), None, (), 0, table)
        if self.value is None and self.op == "channels":
            return self.parent.with_channels([self.args[one] for one in chosen])
        return self.then("channels", chosen, None, (), len(chosen))
