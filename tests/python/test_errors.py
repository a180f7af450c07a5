"""Whatever is typed, the answer is a value or a typed error."""

import contextlib
import inspect
import os

import numpy as np
import pytest

import nybble as ny

X = ny.ones((2, 3))


def recursive_list():
    items = []
    items += [items, items]
    return items


CASES = {
    "shapes": (lambda: X + ny.ones(2), ny.ShapeError, ValueError, r"add: .*\[2, 3\]"),
    "axis": (lambda: X.sum(2), ny.ShapeError, ValueError, "sum"),
    "index": (lambda: X[2], ny.IndexError, IndexError, "2"),
    "dtype": (lambda: ~X, ny.DTypeError, TypeError, "float32"),
    "dtype's name": (lambda: X.cast("float7"), ny.DTypeError, TypeError, "float7"),
    "argument's type": (lambda: X.sum("rows"), ny.DTypeError, TypeError, "sum: got str"),
    "format": (lambda: ny.quantize(X, "q9"), ny.FormatError, ValueError, "q9"),
    "choice": (lambda: ny.linear(X, X, activations="int3"), ny.ValueError, ValueError, "int3"),
    "device": (lambda: X.to("abacus"), ny.DeviceError, RuntimeError, "abacus"),
    "context": (lambda: X.sum().backward(), ny.ContextError, RuntimeError, "backward"),
    "memory": (lambda: ny.zeros(2**50), ny.MemoryError, MemoryError, "bytes"),
    "size": (lambda: ny.zeros((2**40, 2**40)), ny.ShapeError, ValueError, "1099511627776"),
    "file": (lambda: ny.load("missing.gguf"), ny.IoError, OSError, "missing.gguf"),
    "not UTF-8": (lambda: ny.load(os.fsdecode(b"\xff.gguf")), ny.IoError, OSError, r"\\xff.gguf"),
    "null in a path": (lambda: ny.load("a\0.gguf"), ny.ValueError, ValueError, "load"),
    "hub": (lambda: ny.Model.load("nobody/nothing"), ny.HubUnreachable, OSError, "nobody/nothing"),
    "huge integer": (lambda: ny.tensor([10**30]), ny.ValueError, ValueError, "int64"),
    "unsigned integer": (lambda: ny.tensor(2**63), ny.ValueError, ValueError, "int64"),
    "mixed integers": (lambda: ny.tensor([-1, 2**63]), ny.ValueError, ValueError, "int64"),
    "narrow range": (lambda: ny.tensor(range(300), "uint8"), ny.ValueError, ValueError, "299"),
    "curves": (lambda: ny.plot_losses("", [1.0]), ny.DTypeError, TypeError, "dict of curves"),
    "reduction": (lambda: ny.distributed.all_reduce(X, "or"), ny.ValueError, ValueError, "'mean'"),
    "narrow integer": (lambda: ny.tensor([300], "int8"), ny.ValueError, ValueError, "300"),
    "huge size": (lambda: ny.zeros(10**30), ny.ValueError, ValueError, "zeros"),
    "ragged": (lambda: ny.tensor([[1], [2, 3]]), ny.ShapeError, ValueError, "differ"),
    "recursive": (lambda: ny.tensor(recursive_list()), ny.ShapeError, ValueError, "themselves"),
    "none": (lambda: ny.tensor([1, None]), ny.DTypeError, TypeError, "tensor"),
    "text": (lambda: ny.tensor("1", "float32"), ny.DTypeError, TypeError, "str"),
    "masked": (lambda: ny.tensor(np.ma.array([1], mask=True)), ny.DTypeError, TypeError, "masked"),
    "truth": (lambda: bool(X), ny.ShapeError, ValueError, "one element"),
    "length": (lambda: len(X[0, 0]), ny.DTypeError, TypeError, "len"),
    "seed": (lambda: ny.random.seed(-1), ny.ValueError, ValueError, "seed"),
    "threads": (lambda: ny.set_threads(2**32), ny.ValueError, ValueError, "4294967296"),
    "too many axes": (lambda: ny.ones([1] * 65).numpy(), ny.ShapeError, ValueError, "64"),
}


@pytest.mark.parametrize(("action", "own", "builtin", "text"), CASES.values(), ids=CASES)
def test_error(action, own, builtin, text):
    with pytest.raises(own, match=text) as caught:
        action()
    assert isinstance(caught.value, ny.Error)
    assert isinstance(caught.value, builtin)


@pytest.mark.filterwarnings("ignore:nanobind")
@pytest.mark.parametrize(
    "name",
    [
        "Tensor",
        "Model",
        "Session",
        "Chat",
        "Tokenizer",
        "TextStream",
        "KvCache",
        "GrowingTensor",
        "Context",
        "DelayedScaling",
    ],
)
def test_an_object_that_was_never_initialized(name):
    kind = getattr(ny, name)
    hollow = kind.__new__(kind)
    for member in vars(kind).keys() - {"__new__", "__init__", "__hash__"}:
        for arguments in [(), (X,), (X, X)]:
            with contextlib.suppress(TypeError, ny.Error):
                assert getattr(hollow, member)(*arguments) is NotImplemented
    for function in (ny.exp, lambda y: X + y, ny.Session, lambda k: ny.attention(X, k)):
        with pytest.raises((TypeError, ny.Error)):
            function(hollow)


def test_a_list_that_changes_while_it_is_read():
    class Size:
        def __index__(self):
            sizes.clear()
            return 2

    sizes = [Size(), Size(), 3]
    assert ny.zeros(sizes).shape == (2, 2, 3)


LARGEST = 2**63 - 1
TENSORS = [
    X,
    ny.tensor(2.0, requires_grad=True),
    ny.tensor([1, 0]),
    ny.tensor([[LARGEST], [-LARGEST - 1]]),
    ny.zeros((0, 3)),
    ny.zeros((2, 0), "int8"),
    ny.ones((1, 2, 1, 2), "float16"),
    ny.tensor([True, False]),
    ny.tensor([[1j]]),
    ny.pack(ny.quantize(ny.ones((2, 32)), "q4_0")),
    ny.quantize(ny.ones((2, 3)), "nvfp4", hadamard=True),
]
OTHERS = [
    None,
    True,
    0,
    1,
    2,
    -1,
    LARGEST,
    -LARGEST - 1,
    10**30,
    np.nan,
    1j,
    "",
    "int8",
    "e2m1",
    "mxfp6_e2m3",
    "i,i",
    b"",
    (),
    [0],
    (1, 0),
    [-1, -1],
    [LARGEST, 2],
    [[0], [0]],
    [None],
    [X, X],
    {"x": X},
    slice(None),
    ...,
    object(),
    ny.WindowAxes(),
    recursive_list(),
]
# These change the process, or print.
SKIPPED = {"set_threads", "set_debug"}


def callables():
    functions = {name: getattr(ny, name) for name in set(ny.__all__) - SKIPPED}
    methods = {
        f"Tensor.{name}": member
        for name, member in vars(ny.Tensor).items()
        if name not in ("__new__", "__init__")
    }
    return {
        name: f
        for name, f in sorted((functions | methods).items())
        if callable(f) and not inspect.isclass(f)
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", callables())
def test_arbitrary_arguments(rng, name):
    function, pool = callables()[name], TENSORS * 2 + OTHERS
    for _ in range(150):
        first = TENSORS if rng.random() < 0.7 else pool
        chosen = [
            first[rng.integers(len(first))],
            *(pool[i] for i in rng.integers(len(pool), size=rng.choice([0, 1, 1, 2, 2, 3]))),
        ]
        try:
            function(*(x.copy() if isinstance(x, ny.Tensor) else x for x in chosen))
        except (ny.Error, TypeError):
            continue
        except (ValueError, OverflowError):
            # NumPy's and Python's own, for the arguments that are theirs.
            assert name.startswith("Tensor.__"), chosen
