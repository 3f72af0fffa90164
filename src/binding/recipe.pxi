cdef class Recipe:
    """A transform and the fields that it runs on, in the core's form."""

    cdef fl_recipe native
    cdef list owned
    cdef int ops_numbered

    def __cinit__(self, op, fields, root=None, exact_decode=False, channels_last=False):
        self.owned = []
        cdef fl_op *transform = <fl_op *>zeroed(self.owned, 1, sizeof(fl_op))
        self.fill_op(op, transform)
        cdef fl_field *native = <fl_field *>zeroed(self.owned, len(fields), sizeof(fl_field))
        for i, field in enumerate(fields):
            native[i].ignores_orientation = field.orientation == "stored"
        self.native = fl_recipe(
            transform, native, len(fields), NULL, exact_decode, channels_last,
            <fl_fallback>decode_with_pillow,
        )
        if root:
            encoded = os.fsencode(root)
            self.owned.append(encoded)
            self.native.root = encoded

    cdef int fill_op(self, op, fl_op *native) except -1:
        native.kind = fl_find_op(op.name.encode())
        if not native.kind:
            raise LookupError(f"the core has no op {op.name!r}")
        # Sequences take no number, so the way that Compose is nested changes no draw.
        native.number = self.ops_numbered
        self.ops_numbered += op.name != "sequence"

        cdef double *args = <double *>zeroed(self.owned, len(op.args), sizeof(double))
        for i, value in enumerate(op.args):
            args[i] = value
        native.args, native.arg_count = args, len(op.args)
        for value in op.fill[:4]:
            native.fill.values[native.fill.count] = value
            native.fill.count += 1
        cdef fl_op *children = <fl_op *>zeroed(self.owned, len(op.children), sizeof(fl_op))
        for i, child in enumerate(op.children):
            self.fill_op(child, &children[i])
        native.children, native.child_count = children, len(op.children)
        return 0

    def foresee(self, shapes, uint64_t key):
        owner = []
        cdef fl_shape *native = <fl_shape *>zeroed(owner, self.native.field_count, sizeof(fl_shape))
        cdef fl_failure failure
        cdef int i
        for i in range(self.native.field_count):
            native[i] = shape_from(shapes[i])
        if fl_foresee_shapes(&self.native, key, native, &failure) != FL_OK:
            raise exception_for(&failure)
        return [shape_to_tuple(native[i]) for i in range(self.native.field_count)]
