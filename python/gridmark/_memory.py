"""The arrays that a function works on: finding, restoring and evicting them."""

import collections
import contextlib
import functools
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from gridmark import _arrays, _core

# A closure may hold anything, such as a tokenizer's tables. The nearest objects are visited first.
MOST_VISITED = 50_000
# Arrays beyond this many bytes are not copied, and so not restored.
MOST_SAVED_BYTES = 8 << 30
# As in python/core/compare_arrays.cc.
FLOAT_POISON = 0xFF
INTEGER_POISON = 0x9B
PLAIN_FLOATS = ("float16", "bfloat16", "float32", "float64")
PLAIN = (str, bytes, int, float, type, types.ModuleType, types.NoneType)
LIBRARIES = ("torch", "triton", "jax", "numpy", "cupy", "_pytest", *sys.stdlib_module_names)


def global_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from global_names(constant)


def parts_of(value: Any) -> Iterable[object]:
    if isinstance(value, list | tuple | set):
        return value
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType | types.BuiltinMethodType):
        return [value.__self__, getattr(value, "__func__", None)]
    if isinstance(value, types.FunctionType):
        parts: list[object] = [value.__defaults__, value.__kwdefaults__]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # Its variable has no value yet.
                parts.append(cell.cell_contents)
        if str(value.__globals__.get("__name__")).partition(".")[0] not in LIBRARIES:
            parts += map(value.__globals__.get, global_names(value.__code__))
        return parts
    is_library = type(value).__module__.partition(".")[0] in LIBRARIES
    is_holder = isinstance(value, types.SimpleNamespace | Mapping)
    if is_library and not is_holder and not _arrays.is_instance(value, "torch.nn", "Module"):
        return []
    return list(getattr(value, "__dict__", {}).values())


def arrays_of(*roots: object) -> list[Any]:
    """Those in reach of `roots`, through closures, globals, containers and attributes."""
    found = []
    seen: dict[int, object] = {}
    queue = collections.deque(roots)
    while queue and len(seen) < MOST_VISITED:
        value = queue.popleft()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if _arrays.is_array(value):
            found.append(value)
        else:
            queue += (part for part in parts_of(value) if not isinstance(part, PLAIN))
    return found


def bytes_of(value: Any) -> Any:
    """A writable view of all the memory that holds the array, or None if there is none."""
    if _arrays.is_torch(value):
        torch = sys.modules["torch"]
        with contextlib.suppress(RuntimeError, NotImplementedError):  # It is sparse, or a wrapper.
            empty = torch.empty(0, dtype=torch.uint8, device=value.device)
            return None if value.is_meta else empty.set_(value.untyped_storage())
    elif _arrays.is_numpy(value) or _arrays.is_cupy(value):
        while _arrays.is_numpy(value.base) or _arrays.is_cupy(value.base):
            value = value.base
        if _arrays.is_instance(value, "numpy.ma", "MaskedArray"):
            value = value.data
        is_dense = value.flags.c_contiguous or value.flags.f_contiguous
        if is_dense and not value.dtype.hasobject and getattr(value.flags, "writeable", True):
            return value.reshape(-1, order="A").view("uint8")
    return None


def address_of(memory: Any) -> int:
    if _arrays.is_torch(memory):
        return int(memory.data_ptr())
    return int(memory.data.ptr if _arrays.is_cupy(memory) else memory.ctypes.data)


def memories_of(arrays: Iterable[Any]) -> list[Any]:
    memories = (memory for memory in map(bytes_of, arrays) if memory is not None and len(memory))
    return list({address_of(memory): memory for memory in memories}.values())


def evictor(arrays: list[Any]) -> Callable[[], None]:
    """Gives a function that drops the arrays from the processors' caches."""
    on_host = [value for value in arrays if _arrays.gpu_of(value) is None]
    memories = memories_of(on_host)
    ranges = [(address_of(memory), len(memory)) for memory in memories]
    for value in filter(_arrays.is_jax, on_host):
        ranges += [
            (s.data.unsafe_buffer_pointer(), s.data.nbytes) for s in value.addressable_shards
        ]

    def evict(owners: object = (on_host, memories)) -> None:
        for address, size in ranges:
            _core.library().gridmark_evict(address, size)

    return evict


class SavedArrays:
    """Copies of arrays, from which those that have been written to are restored."""

    def __init__(self, arrays: list[Any]) -> None:
        self.unchanged = []
        self.changed: list[tuple[Any, Any]] = []
        room = MOST_SAVED_BYTES
        for memory in sorted(memories_of(arrays), key=len):
            room -= len(memory)
            if room < 0:
                break
            self.unchanged.append((memory, memory.clone() if _arrays.is_torch(memory) else +memory))
        # A backward pass adds to the gradients that are there.
        tensors = filter(_arrays.is_torch, arrays)
        self.leaves = [t for t in tensors if t.requires_grad and t.is_leaf and t.grad is None]

    def find_changes(self) -> None:
        pairs, self.unchanged = self.unchanged, []
        for memory, copy in pairs:
            same = memory.equal(copy) if _arrays.is_torch(memory) else (memory == copy).all()
            (self.unchanged if same else self.changed).append((memory, copy))

    def restore(self) -> None:
        for memory, copy in self.changed:
            memory[:] = copy
        for leaf in self.leaves:
            leaf.grad = None


def poisoner(outputs: Iterable[Any]) -> Callable[[], None]:
    """Gives a function to call once `outputs` are freed. It spoils the memory that they had.

    An allocator hands that out again, and an element that the work then fails to write would still
    hold an earlier answer, such as that of another candidate of an autotuner.
    """
    makers = []
    for value in outputs:
        if not (_arrays.is_torch(value) or _arrays.is_numpy(value) or _arrays.is_cupy(value)):
            continue
        poison = FLOAT_POISON if "float" in _arrays.type_name(value) else INTEGER_POISON
        if _arrays.is_torch(value):
            torch = sys.modules["torch"]
            size = value.numel() * value.element_size()
            full = functools.partial(torch.full, dtype=torch.uint8, device=value.device)
        else:
            size = value.nbytes
            library = sys.modules["numpy" if _arrays.is_numpy(value) else "cupy"]
            full = functools.partial(library.full, dtype="uint8")
        makers.append(functools.partial(full, (size,), poison))

    def poison_all() -> None:
        held = [make() for make in makers]
        held.clear()

    return poison_all


def count_unwritten(
    outputs: Iterable[Any],
    inputs: list[Any],
    saved: SavedArrays,
    rerun: Callable[[Callable[[], None]], None],
) -> int:
    """How many elements of the last run's outputs hold old data that nothing accounts for.

    They are in arrays of floats that the case made, that are none of `inputs`, and that the work
    does not read. Elements that were all filled with one value are meant to stay.
    """
    own = {address_of(memory) for memory, _ in saved.unchanged + saved.changed}
    own -= set(map(address_of, memories_of(inputs)))
    results = []
    for output in outputs:
        if own.intersection(map(address_of, memories_of([output]))) and (
            _arrays.type_name(output) in PLAIN_FLOATS
        ):
            output = output.detach() if _arrays.is_torch(output) else output
            results.append((output, output.clone() if _arrays.is_torch(output) else output.copy()))

    def poison(output: Any) -> None:
        bytes_of(output)[:] = FLOAT_POISON
        saved.find_changes()

    count = 0
    for output, result in results:
        saved.find_changes()
        saved.restore()
        is_unchanged = output == result
        old = output[is_unchanged]
        if len(old) == 0 or (old == old[0]).all():
            continue
        rerun(functools.partial(poison, output))
        is_lost = (output != output) & (result == result)
        if not (is_lost & ~is_unchanged).any():
            count += int(is_lost.sum())
    return count
