# Batches that a thread may still touch. The extra reference keeps them through interpreter exit.
cdef set in_flight = set()
cdef set left_behind = set()  # of those, the ones that nobody waits for
Py_INCREF(in_flight)

cdef int forks = 0

cdef double BRIEF_WAIT = 0.05  # seconds; Ctrl-C is noticed between waits
cdef double STOP_WAIT = 0.5


def _after_fork():
    global forks
    forks += 1
    in_flight.clear()
    left_behind.clear()


os.register_at_fork(after_in_child=_after_fork)


cdef sweep():
    for batch in left_behind.copy():
        if fl_batch_is_done(&(<Task>batch).native):
            left_behind.discard(batch)
            in_flight.discard(batch)


cdef class Pool:
    """The native threads. A forked child inherits none, and leaves the parent's state alone."""

    cdef fl_pool *native
    cdef int forks
    cdef bint stopped

    def __cinit__(self, int threads):
        self.forks = forks
        cdef int code = fl_pool_start(threads, &self.native)
        if code:
            raise OSError(code, f"cannot start {threads} threads: {os.strerror(code)}")

    def __dealloc__(self):
        self.stop()
        if self.native and self.forks == forks:
            fl_pool_release(self.native)

    @property
    def is_running(self):
        return not self.stopped and self.forks == forks

    @property
    def threads(self):
        self.check_running()
        return fl_pool_threads(self.native)

    def seconds(self):
        cdef fl_times times = fl_pool_times(self.native) if self.forks == forks else fl_times(0, 0, 0)
        return times.reading / 1e9, times.decoding / 1e9, (times.working - times.decoding) / 1e9

    cpdef check_running(self):
        if self.forks != forks:
            raise RuntimeError("this iterator was made before a fork; iterate the loader anew")
        if self.stopped:
            raise RuntimeError("the loader was closed while this iterator was in use")

    def submit(self, Task batch not None, bint urgent):
        sweep()
        self.check_running()
        in_flight.add(batch)
        with cython.critical_section(self):
            # Another thread's sweep may let go of a cancelled batch, so it must not start again.
            if not (self.stopped or batch.cancelled):
                fl_pool_submit(self.native, &batch.native, urgent)
                return
        in_flight.discard(batch)  # `wait` will say why

    def wait(self, Task batch not None, bint blocks=True):
        self.check_running()
        cdef bint done = fl_batch_is_done(&batch.native)
        if blocks and not done:  # giving up the GIL for nothing could cost a switch interval
            with nogil:
                done = fl_pool_wait(self.native, &batch.native, BRIEF_WAIT)
        self.check_running()
        if batch.cancelled:
            raise RuntimeError("the iterator was closed while it was in use")
        if done:
            in_flight.discard(batch)
        return done

    def cancel(self, list batches):
        if self.forks != forks:
            return
        cdef Task batch
        for batch in batches:
            with cython.critical_section(self):
                batch.cancelled = True
                fl_pool_cancel(self.native, &batch.native)
            left_behind.add(batch)
        for batch in batches:
            with nogil:
                fl_pool_wait(self.native, &batch.native, BRIEF_WAIT)
        sweep()

    cpdef stop(self):
        with cython.critical_section(self):  # only one caller may join the threads
            if self.stopped or not self.native or self.forks != forks:
                return
            self.stopped = True
        with nogil:
            fl_pool_stop(self.native, STOP_WAIT)
