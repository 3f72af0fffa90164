cdef dict op_kinds = {}


@cython.final
cdef class Chains:
    """Makes the core's ops from chains of nodes, and owns what they point to."""

    cdef char *room
    cdef size_t room_left
    cdef list owned

    def __cinit__(self):
        self.owned = []

    cdef void *take(self, size_t size) except NULL:
        size = size // 16 * 16 + 16
        if size > self.room_left:
            self.room_left = max(size, <size_t>16384)
            self.room = <char *>zeroed(self.owned, 1, self.room_left)
        self.room_left -= size
        return self.room + self.room_left

    cdef int view_planes(self, planes, str dtype, fl_image *image) except -1:
        self.owned.append(planes)
        view_array(planes, image)
        cdef fl_dtype code = DTYPE_CODES[dtype]
        if fl_dtypes[<int>code].size != fl_dtypes[<int>image.dtype].size:
            raise ValueError(f"an array of {planes.dtype} cannot carry {dtype}")
        image.dtype = code
        return 0

    cdef int fill_chain(self, fl_op *chain, Node root, Node last) except -1:
        cdef Node node = last
        cdef int count = 1
        while node is not root:
            node, count = node.parent, count + 1
        cdef fl_op *ops = <fl_op *>self.take(count * sizeof(fl_op))
        chain.children, chain.child_count = ops, count
        node = last
        while node is not root:
            count -= 1
            for value in node.fill[:4]:
                ops[count].fill.values[ops[count].fill.count] = value
                ops[count].fill.count += 1
            if node.op == "transform":
                self.owned.append(recipe := node.operand.recipe)
                ops[count].children, ops[count].child_count = (<Recipe?>recipe).native.transform, 1
            elif node.operand is not None:
                self.view_planes(node.operand.value, node.dtype, &ops[count].operand)
            self.fill_op(&ops[count], node.op, node.args)
            node = node.parent
        self.fill_op(ops, "expect", (root.channels, root.height, root.width, DTYPE_CODES[root.dtype]))
        return self.fill_op(chain, "sequence", ())

    cdef int fill_op(self, fl_op *op, str name, tuple args) except -1:
        if (kind := op_kinds.get(name)) is None:
            kind = op_kinds[name] = <size_t>find_kind(name)
        op.kind = <const fl_op_kind *><size_t>kind
        return set_args(op, args, <double *>self.take(len(args) * sizeof(double)))
