from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from fastload.batching.schema import Schema
from fastload.fields.items import Item
from fastload.fields.spec import FieldSpec, Shape
from fastload.native.limits import Limits
from fastload.native.op import Op, PythonStep, Trait
from fastload.native.survey import Survey
from fastload.usercode.runner import Function, Keys, Outcomes

_Array: TypeAlias = NDArray[Any]

DTYPES: tuple[str, ...]

class Store:
    def __init__(self, budget: int) -> None: ...
    @property
    def used(self) -> int: ...

class Indexes(Store):
    @property
    def learned(self) -> int:
        """The points that decoding has added."""
    def dump(self, chunk_bytes: int) -> Iterator[bytearray]:
        """Whole records, about this many bytes at a time."""
    def merge(self, words: NDArray[np.uint64]) -> None: ...

class Facts(Store):
    def get(self, path: str, count: int) -> list[int] | None: ...
    def put(self, path: str, values: Sequence[int]) -> None: ...

class Recipe:
    def __init__(
        self,
        op: Op | None,
        fields: Sequence[FieldSpec],
        root: str | None = None,
        exact_decode: bool = False,
        channels_last: bool = False,
        cache: Store | None = None,
        identity: int = 0,
        may_seek: bool = True,
        indexes: Indexes | None = None,
        limits: Limits = ...,
        task: Literal["load", "read headers", "survey"] = "load",
    ) -> None: ...
    @property
    def python_steps(self) -> list[PythonStep]: ...
    @property
    def steps_before_views(self) -> int: ...
    def load_one(self, item: Item, key: int) -> tuple[_Array, str]:
        """For a recipe of one field: the result, and the name of its dtype."""
    def foresee(self, shapes: Sequence[Shape], key: int, view: int = 0) -> list[Shape]:
        """The shapes that fields of these shapes come out in, under the draws of `key`."""

class Task:
    is_brief: bool  # so that it may go ahead of older work
    def run_here(self) -> None: ...

class Mix(Task):
    """Mixes each of (samples, planes, rows, elements) with the one before it, in place."""
    def __init__(self, array: _Array, dtype: str, own_share: float) -> None: ...

class Batch(Task):
    def __init__(
        self, recipes: list[Recipe | None], items: list[Item], keys: NDArray[np.uint64]
    ) -> None: ...
    def write_into(self, rows: range, field: int, shape: Shape, memory: NDArray[np.uint8]) -> None:
        """Before loading, says where results of this shape go. After it, moves them there."""
    def failures(self) -> list[tuple[int, list[int], Exception]]:
        """Each sample that failed, the fields at fault, and why."""
    def survey(self, sample: int, field: int) -> Survey: ...
    def paused(self) -> list[tuple[int, PythonStep]]:
        """The samples that wait for a Python step."""
    def resume(self, index: int, items: list[Item] | None) -> None:
        """Gives a paused sample the inputs of its next stage, or None if it has none."""
    def make_lazy(self) -> None:
        """Lets a sample that is just one photo wait for a Python step with no pixels made."""
    def unmade(self, index: int) -> tuple[Shape, tuple[tuple[float, float], ...]] | None:
        """Of such a sample: its shape in bytes, and if they are floats each scale and bias."""
    def replay(self, index: int, recorded: list[tuple[Node, Node]], finishes: bool) -> None:
        """Has it loaded anew, with these chains (first and last) in its Python steps' places."""
    def is_in_place(self, rows: range, field: int) -> bool:
        """Whether every result is in the memory given to `write_into`."""
    def shape(self, sample: int, field: int) -> Shape: ...
    def take(self, sample: int, field: int) -> tuple[_Array, str]:
        """A result in memory of its own, and the name of its dtype."""

class Node:
    """An image of planes: a `value`, a `file`, a `call`, or an `op` on its `parent`."""

    channels: int
    height: int
    width: int
    dtype: str
    op: str | None
    parent: Any
    args: tuple[Any, ...]
    operand: Any  # a Node with a value: the table or the patch
    value: Any  # its planes, once they are known
    call: Any
    file: Any  # its `item` is what the `recipe` decodes
    inset: tuple[int, int, Node] | None  # a part that is known to be this, from its left and top
    recipe: Recipe | None
    def __init__(
        self,
        channels: int,
        height: int,
        width: int,
        dtype: str,
        value: _Array | None = None,
        inputs: Sequence[Node] = (),
    ) -> None: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def root(self) -> Node:
        """Where its chain of native steps starts."""
    def then(
        self,
        op: str,
        args: tuple[Any, ...] = (),
        size: tuple[int, ...] | None = None,
        fill: tuple[float, ...] = (),
        channels: int = 0,
        operand: Any = None,
    ) -> Node:
        """An op of src/ops. `size` is the width and height, if they change."""
    def moved(self, op: str, args: tuple[Any, ...], size: tuple[int, ...] | None = None) -> Node:
        """For an op that only moves pixels. It goes before a table, which can then still grow."""
    def with_channels(self, channels: Iterable[int]) -> Node: ...

_Ints: TypeAlias = tuple[int, ...]
_Output: TypeAlias = tuple[Node, _Array, int, _Ints]

def dense_strides(shape: _Ints, order: _Ints | None = None) -> _Ints:
    """In elements. `order` lists the dimensions from the outermost in memory to the innermost."""

class Block:
    """Frames of one shape, laid out in an order of "nchw": frames, channels, rows and columns."""

    frames: tuple[Node, ...]
    order: str
    dtype: str
    shape: _Ints  # in the order "nchw", like the strides
    strides: _Ints
    def __init__(self, frames: Iterable[Node], order: str) -> None: ...
    def outputs(self, memory: _Array, offset: int = 0) -> list[_Output]: ...

class Storage:
    block: Block | None  # while its contents are recorded
    memory: _Array | None  # from then on
    tensor: Any  # over the same memory, if torch pinned it
    image: Callable[[], Any] | None  # weakly, one that Pillow would map onto it
    edits: Any  # its last run of changes to parts, with the blocks before and after
    dtype: str
    size: int
    is_readonly: bool
    def __init__(self, block: Block | None, dtype: str, size: int) -> None: ...

class View:
    """The strides and the offset count elements. Whatever it cannot do raises Unrecordable."""

    storage: Storage
    shape: _Ints
    strides: _Ints
    offset: int
    size: int
    block: Block
    is_whole: bool  # it shows each element of its storage once, in any order of its dimensions
    is_contiguous: bool
    is_dense: bool  # both of those
    memory_order: _Ints
    def __init__(self, storage: Storage, shape: _Ints, strides: _Ints, offset: int = 0) -> None: ...
    @staticmethod
    def of(block: Block, shape: _Ints, strides: _Ints | None = None) -> View:
        """All of a new storage."""
    def is_axis(self, dim: int, axis: str) -> bool:
        """Whether a dimension of a whole view runs along just that axis of its block."""
    def permuted(self, dims: Iterable[int]) -> View: ...
    def sliced(self, index: Any) -> View: ...
    def reshaped(self, sizes: Iterable[int]) -> View | None:
        """None unless it is contiguous, or only dimensions of 1 come or go."""
    def locate(self) -> tuple[list[range], str]:
        """The positions that it takes on each axis, and their order in a contiguous copy."""
    def copy_natively(self, order: _Ints | None) -> View: ...

class Program(Task):
    """Each job is a list of outputs whose roots are files or values, or that and a function."""
    def __init__(self, jobs: list[Any], for_values: Recipe) -> None: ...
    def failures(self) -> dict[int, Exception]:
        """By the job's number."""

class Hook:
    """While there is a recorder, the handler gets calls whose first argument is of these kinds."""

    original: Any
    def __init__(self, original: Any, handler: Any, kinds: Any, current: object) -> None: ...

class Patch:
    """Of a name in a dict, where None is its absence, or with no name of a function's code."""
    def __init__(self, target: Any, name: str | None, before: Any, during: Any) -> None: ...

class Hooks:
    is_watching: bool
    def __init__(self, patches: Iterable[Patch], late: Iterable[Patch] = ()) -> None: ...
    def watch_exceptions(self, on_exception: Callable[[Any, type], None]) -> None:
        """Until the hooks are taken out, it gets each frame that an exception reaches."""

class StandIns:
    keys: set[int]
    def __init__(self, current: object) -> None: ...
    def add(self, stand_in: Any) -> Any: ...
    def find_alive(self) -> list[tuple[int, Any]]: ...

def address_of(array: _Array) -> int: ...

class Pool:
    def __init__(self, threads: int) -> None: ...
    @property
    def is_running(self) -> bool: ...
    @property
    def threads(self) -> int:
        """With those that it has added to wait for slow storage."""
    def seconds(self) -> tuple[float, float, float]:
        """Spent reading, decoding and transforming, over all threads."""
    def check_running(self) -> None: ...
    def submit(self, batch: Task, urgent: bool) -> None: ...
    def wait(self, batch: Task, blocks: bool = True) -> bool:
        """Waits for 50 ms at most, and says whether the batch is done."""
    def cancel(self, batches: list[Task]) -> None: ...
    def stop(self) -> None: ...

class Flat:
    """A sample's leaves and their schema. Marking adds the sources and specs of its fields."""

    schema: Schema
    leaves: list[Any]
    original: Any  # None once the leaves are no longer just its own
    is_shared: bool  # with the dataset, which could fill them again
    op: Op | None  # of a dataset that has a transform of its own
    sources: tuple[Any, ...]
    specs: tuple[FieldSpec, ...]
    def with_values(self, leaves: list[Any], sources: tuple[Any, ...]) -> Flat: ...

class Walker:
    def __init__(
        self,
        kinds: dict[type, int],
        schemas: dict[tuple[Any, ...], Schema],
        entries_of: Callable[[Any], dict[Any, Any] | None],
        beside_boxes: Callable[[Any], Any] | None,
        mark: Callable[[Flat], None] | None,
        levels: int,
    ) -> None: ...
    def __call__(self, sample: Any) -> Flat: ...

def columns_of(samples: list[Flat]) -> list[list[Any]] | None:
    """Their leaves by position, or None if they have not one schema."""

def first_with_fields(samples: list[Flat]) -> Flat | None: ...

class Call:
    key: int
    rng: np.random.Generator | None

def call_each(
    function: Function,
    then: Function | None,
    items: Sequence[Any],
    keys: Keys,
    current: object,
    seeds: bool,
    stops: bool,
    recorder: Any,
) -> Outcomes:
    """The recorder's hooks are in place meanwhile, unless it is None."""

def torch_seed(key: int) -> int: ...

class HandOver:
    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...

def shared_patch(patches: Any, target: Any, name: str | None, make: Any) -> Patch:
    """The one in `patches` for that place, or a new one from `make`, whichever thread asks."""

def op_traits(op: Op) -> frozenset[Trait]:
    """Raises ValueError for an unknown name, or a wrong count of arguments or children."""

def branch_key(key: int, branch: int) -> int: ...
def hash_bytes(data: bytes) -> int: ...
def soundness(file: bytes) -> Literal["unchecked", "unsound", "sound", "sound with a trailer"]:
    """Of a JPEG's markers or a PNG's chunks. A trailer is metadata after the pixels."""

def most_reach(side: int) -> float: ...
def sample_keys(key: int, first: int, step: int, count: int) -> NDArray[np.uint64]: ...
def types_of(values: Sequence[Any]) -> tuple[type] | frozenset[type]: ...
def fill_with_floats(rows: Sequence[list[Any]], out: NDArray[np.float64]) -> bool:
    """False if a row has another length, or anything but floats."""

def permutation(key: int, count: int) -> NDArray[np.int64]: ...
def usable_kernels() -> list[str]: ...
def kernels_in_use() -> str: ...
def use_kernels(name: str) -> None: ...
def seek_from(least_bytes: int) -> int:
    """For tests: sets the size from which JPEGs are spliced, and returns the old one."""

def library_versions() -> dict[str, str]: ...
def read_folders(paths: list[str]) -> list[list[str]]:
    """The files, the folders and the folders that may be links: for each path, names joined by "/".

    Unlike `os.scandir`, it gives up the GIL once, so threads can list many folders at a time.
    """
