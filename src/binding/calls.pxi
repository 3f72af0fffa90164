# Calling the user's Python, and handing a batch over. Signal handlers run only between bytecodes,
# so what is done here, with calls to C alone, is done whole: Ctrl-C cannot leave half of it.

import _random
import random
import sys

cdef object python_generator = random.random.__self__
cdef object python_seed = _random.Random.seed
cdef object python_get_state = _random.Random.getstate, python_set_state = _random.Random.setstate
cdef object numpy_generator = np.random.random.__self__
cdef object numpy_seed = numpy_generator.seed, set_bit_generator = np.random.set_bit_generator
cdef bint HAS_GIL = "t" not in sys.abiflags
cdef list spare_twisters = []  # loans nest, where a dataset uses a loader

# torch.manual_seed calls these too, which in a worker process would not reach the trainer.
cdef tuple DEVICE_SEEDERS = (
    ("torch.cuda", "manual_seed_all"), ("torch.cuda", "manual_seed"),
    ("torch.xpu", "manual_seed_all"), ("torch.mps", "manual_seed"),
)


def _ignore_seed(seed):
    pass


cdef class NoBits:
    """In a bit generator's place, so that NumPy gets or sets its spare normal without 624 words."""

    cdef public dict state


cdef NoBits no_bits = NoBits()


cdef class Loan:
    """The global generators of `random`, NumPy and torch's CPU, as the trainer had them."""

    cdef object python_state, python_spare, bit_generator, numpy_state, twister, torch_generator, torch_state
    cdef list seeders

    def __cinit__(self):
        self.python_state, self.python_spare = python_get_state(python_generator), python_generator.gauss_next
        self.torch_generator = getattr(sys.modules.get("torch"), "default_generator", None)
        if self.torch_generator is not None:
            self.torch_state = self.torch_generator.get_state()
        self.borrow_numpys()
        self.seeders = []
        for module, name in DEVICE_SEEDERS:
            if name in (names := getattr(sys.modules.get(module), "__dict__", ())):
                self.seeders.append((names, name, names[name]))
                names[name] = _ignore_seed

    cdef int borrow_numpys(self) except -1:
        """Swapping bit generators is quicker than copying a state, but it also swaps NumPy's lock.

        Without the GIL, a thread that is drawing could then take one lock and release the other.
        """
        self.bit_generator = numpy_generator._bit_generator
        if HAS_GIL:
            no_bits.state = {"bit_generator": "", "state": None}
            numpy_generator._bit_generator = no_bits
        self.numpy_state = numpy_generator.get_state(False)
        if HAS_GIL or not isinstance(self.bit_generator, np.random.MT19937):  # no other can be seeded
            try:
                self.twister = spare_twisters.pop()
            except IndexError:
                self.twister = np.random.MT19937(0)
            set_bit_generator(self.twister)
        return 0

    cdef int give_numpys_back(self) except -1:
        if HAS_GIL or numpy_generator._bit_generator is not self.bit_generator:
            set_bit_generator(self.bit_generator)
        if not HAS_GIL:
            numpy_generator.set_state(self.numpy_state)
        elif self.numpy_state["has_gauss"]:
            numpy_generator._bit_generator = no_bits
            numpy_generator.set_state(self.numpy_state)
            numpy_generator._bit_generator = self.bit_generator
        if self.twister is not None:
            spare_twisters.append(self.twister)
        return 0

    cdef int seed(self, uint64_t key) except -1:
        python_seed(python_generator, key)
        python_generator.gauss_next = None
        numpy_seed(key >> 32)
        if self.torch_generator is not None:
            self.torch_generator.manual_seed(torch_seed(key))
        return 0

    cdef int give_back(self) except -1:
        python_set_state(python_generator, self.python_state)
        python_generator.gauss_next = self.python_spare
        if self.torch_generator is not None:
            self.torch_generator.set_state(self.torch_state)
        self.give_numpys_back()
        for names, name, seeder in self.seeders:
            names[name] = seeder
        return 0


cpdef uint64_t torch_seed(uint64_t key):
    return fl_key(key, 0) >> 1


cdef class Call:
    cdef readonly uint64_t key
    cdef public object rng


cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()


def call_each(function, then, items, keys, current, bint seeds, bint stops, recorder):
    cdef Call call = Call.__new__(Call)
    cdef list results = []
    cdef dict errors = {}
    outer, outer_recorder = current.call, current.recorder
    cdef Hooks hooks = None if recorder is None or recorder is outer_recorder else recorder.hooks
    cdef Loan loan = Loan() if seeds else None
    current.call, current.recorder = call, recorder
    if hooks is not None:
        hooks.install()
    # What is recorded lives for a batch or two. Collections meanwhile would move it to the oldest
    # generation, and so bring on full ones, each of which takes tenths of a second.
    cdef bint pauses_gc = hooks is not None and seeds and PyGC_Disable()
    cdef bint holds_calls = hooks is not None and seeds and hold_calls()
    try:
        for item, key in zip(items, keys.tolist() if type(keys) is ndarray else keys):
            call.key, call.rng = key, None
            if recorder is not None:  # the call before may have given up on it
                current.recorder = recorder
            if seeds:
                loan.seed(call.key)
            try:
                results.append(function(item) if then is None else then(function(item)))
            except (Exception, RunAgain) as error:
                errors[len(results)] = error
                results.append(None)
                if stops:
                    break
    finally:
        current.call, current.recorder = outer, outer_recorder
        if holds_calls:
            PyThread_release_lock(recording)
        if pauses_gc:
            PyGC_Enable()
        if hooks is not None:
            hooks.remove()
        if seeds:
            loan.give_back()
    return results, errors


cdef class HandOver:
    """An iterator that counts a batch as handed over in the very step that returns it.

    `_prepare` gives the batch and the error of the first job in `_ahead`, and leaves it there.
    That, `_lock` and `_pass` are the subclass's own attributes, which any thread may safely replace.
    """

    def __iter__(self):
        return self

    def __next__(self):
        cdef list outcome
        with self._lock:
            ahead = self._ahead  # another thread may close the iterator meanwhile
            outcome = self._prepare()
            batch, error = outcome
            del outcome[:]  # or an error's traceback would hold its job, in a cycle
            self._pass.reached = ahead.pop(0).progress
        if error is None:
            return batch
        try:
            raise error
        finally:
            error = None
