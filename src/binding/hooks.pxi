# Putting hooks in place and taking them out, which Ctrl-C must not cut short.

import threading

cdef extern from "Python.h":
    ctypedef struct PyFrameObject
    ctypedef int (*Py_tracefunc)(PyObject *, PyFrameObject *, int, PyObject *) except -1
    void PyEval_SetTrace(Py_tracefunc function, PyObject *argument)
    int PyTrace_EXCEPTION


cdef class Hook:
    cdef readonly object original
    cdef object handler, kinds, current

    def __init__(self, original, handler, kinds, current):
        self.original, self.handler, self.kinds, self.current = original, handler, kinds, current

    cpdef run(self, tuple args, dict kwargs):
        if (self.kinds is None or (args and isinstance(args[0], self.kinds))) and self.current.recorder is not None:
            try:
                result = self.handler(self.original, *args, **kwargs)
            except Exception:  # whatever is wrong with the call, the library will say it best
                result = NotImplemented
            if result is not NotImplemented:
                return result
        return self.original(*args, **kwargs)

    def __call__(self, *args, **kwargs):
        return self.run(args, kwargs)

    # A library may put it in a lasting table of functions, in the original's place.
    def __eq__(self, other):
        return other is self or other is self.original

    def __hash__(self):
        return hash(self.original)

    def __getattr__(self, name):
        return getattr(self.original, name)

    def __reduce__(self):
        return self.original.__name__


cdef class Patch:
    cdef object target, name, before, during
    cdef int users
    cdef object __weakref__

    def __init__(self, target, name, before, during):
        self.target, self.name, self.before, self.during = target, name, before, during

    cdef int swap(self, old, new) except -1:
        """Whatever someone else has put there meanwhile is left alone."""
        if self.name is None:
            if self.target.__code__ is old:
                self.target.__code__ = new
        elif (<dict>self.target).get(self.name) is old:
            if new is None:
                del (<dict>self.target)[self.name]
            else:
                (<dict>self.target)[self.name] = new
        return 0


cdef int report_exception(PyObject *hooks, PyFrameObject *frame, int event, PyObject *raised) except -1:
    if event == PyTrace_EXCEPTION:
        (<Hooks>hooks).on_exception(<object><PyObject *>frame, (<object>raised)[0])
    return 0


cdef class Lock:
    cdef cython.pymutex mutex


# Loaders share patches. A critical section would not do, since a swap can wait and so suspend it.
cdef Lock patching = Lock()
cdef object making_patch = threading.RLock()  # held while Python runs, so it must be re-entrant


def _renew_locks():
    global patching, making_patch
    patching, making_patch = Lock(), threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)


def shared_patch(patches, target, name, make):
    with making_patch:
        if (patch := patches.get(key := (id(target), name))) is None:
            patch = patches[key] = Patch(target, name, *make())
        return patch


cdef int count_users(tuple patches, int change) except -1:
    cdef Patch patch
    with patching.mutex:
        for patch in patches:
            patch.users += change
            if patch.users == 0:
                patch.swap(patch.during, patch.before)
            elif patch.users == change:
                patch.swap(patch.before, patch.during)
    return 0


cdef class Hooks:
    """The `late` patches go in only with the first stand-in, since they act on nothing else."""

    cdef tuple patches, late
    cdef object on_exception
    cdef int installs
    cdef bint has_late

    def __init__(self, patches, late=()):
        self.patches, self.late = tuple(patches), tuple(late)

    cdef int install(self) except -1:
        self.installs += 1
        return count_users(self.patches, 1)

    cdef int install_late(self) except -1:
        if self.installs and not self.has_late:
            self.has_late = True
            count_users(self.late, 1)
        return 0

    cdef int remove(self) except -1:
        if self.on_exception is not None:
            self.on_exception = None
            if sys.gettrace() is self:  # or a debugger has taken its place
                PyEval_SetTrace(NULL, NULL)
        self.installs -= 1
        if self.has_late:
            self.has_late = False
            count_users(self.late, -1)
        return count_users(self.patches, -1)

    @property
    def is_watching(self):
        return self.on_exception is not None

    def watch_exceptions(self, on_exception):
        self.on_exception = on_exception
        PyEval_SetTrace(report_exception, <PyObject *>self)

    def __call__(self, frame, event, argument):
        """For code that puts back what `sys.gettrace` gave it."""
        if event == "exception" and self.on_exception is not None:
            self.on_exception(frame, argument[0])
        return self


def address_of(array):
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    address = <size_t>view.buf
    PyBuffer_Release(&view)
    return address


cdef class StandIns:
    """Those that are alive, by the key of the call that made them."""

    cdef list alive
    cdef readonly set keys
    cdef object current
    cdef uint64_t key
    cdef Py_ssize_t fresh  # where those of the last call start

    def __init__(self, current):
        self.alive, self.keys, self.current = [], set(), current

    def add(self, stand_in):
        cdef Call call = self.current.call
        (<Hooks?>self.current.recorder.hooks).install_late()
        if call.key != self.key or not self.keys:
            # Most are dead by now, and would only make work for the garbage collector.
            self.alive[self.fresh :] = [one for one in self.alive[self.fresh :] if one[1]() is not None]
            self.key, self.fresh = call.key, len(self.alive)
            self.keys.add(call.key)
        self.alive.append((call.key, PyWeakref_NewRef(stand_in, None)))
        return stand_in

    def find_alive(self):
        return [(key, one) for key, ref in self.alive if (one := ref()) is not None]
