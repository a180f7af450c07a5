"""Derivatives, scopes and user-defined rules. Rows of the pitfall catalogue are cited as P-n."""

import contextlib
import gc
import math
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nybble as ny


def variable(data, dtype=None):
    return ny.tensor(data, dtype, requires_grad=True)


def is_recording():
    return (variable(1.0) + 1).requires_grad


def test_fused_operations_have_gradients():  # P-14
    x = variable([3.0, 4.0])
    assert_allclose(ny.grad(ny.rms_norm(x, eps=0)[0], x), [0.1810, -0.1358], atol=1e-4)
    x = variable([0.0, 0.0])
    assert_allclose(ny.grad(ny.softmax(x)[0], x), [0.25, -0.25])


def add_in_place(x):
    x += 10


WRITES = {
    "operator": add_in_place,
    "view": lambda x: add_in_place(x[0]),
    "subscript": lambda x: x.__setitem__((0, [0, 1]), [11, 12]),
    "detached": lambda x: add_in_place(x.detach()),
    "numpy": lambda x: add_in_place(x.numpy()),
    "asarray of a view": lambda x: add_in_place(np.asarray(x[0])),
    "dlpack": lambda x: add_in_place(np.from_dlpack(x)),
    "own dlpack": lambda x: add_in_place(ny.from_dlpack(x)),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_change_in_place_never_gives_a_wrong_gradient(write):  # P-15
    x, w = ny.tensor([[1.0, 2.0]]), variable([[1.0], [1.0]])
    loss = (x @ w).sum()
    try:
        write(x)
    except ValueError:
        loss.backward()
        assert w.grad.tolist() == [[1], [2]]
        assert x.numpy().flags.writeable  # The graph has let go.
    else:
        with pytest.raises(ny.ContextError):
            loss.backward()


def test_an_array_operand_may_change_later():  # P-15
    a, w = np.array([1, 2], "float32"), variable([1.0, 1.0])
    loss = (a * w).sum()
    a += 10
    assert ny.grad(loss, w).tolist() == [1, 2]


def test_power_at_zero():  # P-16
    x = variable([0.0, -3.0])
    assert ny.grad((x**2).sum(), x).tolist() == [0, -6]
    a, b = variable([0.0, 0.0, 2.0]), variable([2.0, 1.0, 3.0])
    da, db = ny.grad((a**b).sum(), [a, b])
    assert_allclose(da, [0, 1, 12], rtol=1e-6)
    assert_allclose(db, [0, 0, 5.5452], atol=1e-4)


def test_broadcast_gradient():  # P-17
    a, b = variable([[1.0], [2.0], [3.0]]), variable([10.0, 20.0, 30.0, 40.0])
    (a * b).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([[100]] * 3, [6] * 4)


@pytest.mark.parametrize(
    ("function", "point", "want"),
    [(ny.log, 1 + 1j, 0.5 + 0.5j), (ny.exp, 0.5j * math.pi, -1j), (abs, 3 + 4j, 0.6 + 0.8j)],
)
def test_complex_gradient(function, point, want):  # P-18
    z = variable(point, "complex128")
    assert ny.grad(function(z).real, z).item() == pytest.approx(want)


def test_deep_graph(run_python):  # P-19
    run_python("""
        import threading

        def chain(backward):
            y = x = ny.tensor(0.0, requires_grad=True)
            for _ in range(200_000):
                y = y + 1
            if backward:
                y.backward()
                assert x.grad.item() == 1

        threading.stack_size(512 * 1024)
        for backward in (True, False):
            thread = threading.Thread(target=chain, args=(backward,))
            thread.start()
            thread.join()
    """)


def test_backward_accumulates_and_frees():
    x = variable([1.0, 2.0])
    y = x * x
    y.backward([1, 0], retain_graph=True)
    y.backward(ny.ones(2))
    assert x.grad.tolist() == [4, 4]
    with pytest.raises(ny.ContextError):
        y.backward([1, 1])
    x.grad = None
    assert x.grad is None


def test_a_training_step():
    w = variable([1.0, 2.0])
    (w * w).sum().backward()
    with pytest.raises(ny.ContextError):
        w -= w.grad
    with ny.no_grad():
        w -= 0.25 * w.grad
    assert (w.tolist(), w.requires_grad) == ([0.5, 1], True)


def test_transforms():
    x, unrelated = variable([1.0, 2.0]), variable(0.0)
    y = x**3
    assert ny.vjp(y, x, [1, 10]).tolist() == [3, 120]
    assert ny.jvp(y, [x], [[1.0, 10.0]]).tolist() == [3, 120]
    assert ny.jvp(ny.grad(y.sum(), x), x, [1.0, 1.0]).tolist() == [6, 12]
    assert x.grad is None
    assert ny.try_grad(y.sum(), unrelated) is None
    with pytest.raises(ny.ContextError):
        ny.grad(y.sum(), unrelated)


def test_no_argument_loses_its_gradient():
    a, b = variable(2.0), variable(3.0)
    assert [g.item() for g in ny.grad(ny.prod([[a, b], [1, a]]), [a, b])] == [12, 4]
    assert ny.asarray(a).requires_grad
    for takes_a_number in (lambda: ny.full(2, a), lambda: ny.scale(b, a)):
        with pytest.raises(ny.ContextError):
            takes_a_number()


def test_trace():
    with ny.trace():
        x = ny.tensor([1.0, 2.0])
        y = (x * x).sum()
    assert not x.requires_grad
    assert ny.grad(y, x).tolist() == [2, 4]
    assert ny.trace()(ny.exp)(x).requires_grad
    assert not ny.exp(x).requires_grad


def test_contexts_do_not_mix():
    first, second = ny.Context(), ny.Context()
    x = first.variable([1.0])
    assert first.owns(x + 1)
    assert not second.owns(x)
    with pytest.raises(ny.ContextError):
        x + second.constant([1.0])


def test_scopes_may_end_in_any_order():
    first, second = ny.no_grad(), ny.no_grad()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert not is_recording()
    second.__exit__(None, None, None)
    assert is_recording()
    with pytest.raises(ny.ContextError):
        first.__exit__(None, None, None)
    assert is_recording()


def test_scopes_belong_to_their_thread():
    seen = []
    with ny.no_grad():
        thread = threading.Thread(target=lambda: seen.append(is_recording()))
        thread.start()
        thread.join()
    assert seen == [True]


def test_a_decorated_generator_keeps_its_scope_to_itself():
    @ny.no_grad()
    def states():
        with contextlib.suppress(KeyError):
            assert (yield is_recording()) == "sent"
            yield is_recording()
        yield is_recording()

    steps = states()
    assert [next(steps), is_recording(), steps.send("sent"), steps.throw(KeyError())] == [
        False,
        True,
        False,
        False,
    ]
    del steps
    assert is_recording()


def test_custom_op():
    cube = ny.CustomOp(lambda x: x.numpy() ** 3, lambda xs, y, dy: 3 * xs[0] ** 2 * dy)
    x = variable(2.0)
    slope = ny.grad(cube(x), x)
    assert (cube(x).item(), slope.item(), ny.grad(slope, x).item()) == (8, 12, 12)

    pair = ny.CustomOp(lambda a, b: (a + b, a * 2), lambda xs, ys, dys: (dys[0] + 2 * dys[1], None))
    total, double = pair(x, 5.0)
    assert ny.grad(total + double, x).item() == 3


def test_checkpoint_repeats_its_random_numbers():
    x, w, calls = variable([1.0] * 64), variable(3.0), []

    def dropout(v):
        calls.append(v.shape)
        return v * w * ny.random.bernoulli(0.5, 64)

    y = ny.checkpoint(dropout, x)
    y.sum().backward()
    assert len(calls) == 2
    assert x.grad.tolist() == y.tolist()
    assert w.grad.item() == y.sum().item() / 3


@pytest.mark.parametrize(
    ("rule", "error"),
    [
        (lambda *_: 1 / 0, ZeroDivisionError),
        (lambda *_: "text", ny.DTypeError),
        (lambda *_: (), ny.ValueError),
        (lambda *_: ny.ones(5), ny.ShapeError),
        (None, TypeError),
    ],
)
def test_a_failing_rule_changes_nothing(rule, error):
    x = variable([1.0, 2.0])
    with pytest.raises(error):
        (ny.CustomOp(ny.exp, rule)(x) + x).sum().backward()
    assert x.grad is None
    assert is_recording()


def test_closures_and_arrays_are_released_with_their_graph():
    a, x = np.ones(2, "float32"), variable([1.0, 2.0])

    def function(v):
        return v * v

    y = (ny.checkpoint(function, x) * ny.from_numpy(a)).sum()
    array, closure = weakref.ref(a), weakref.ref(function)
    del a, function
    assert array() is not None
    y.backward()  # Frees the array while the GIL is released.
    assert array() is None
    del y
    gc.collect()
    assert closure() is None


def test_checkpoint_sends_nothing_where_eager_code_does():
    x, teacher = ny.tensor([0.0, 1.0], requires_grad=True), ny.ones(2).requires_grad_()

    def function(v):
        with ny.no_grad():
            offset = teacher * 3
        return v * 2 + offset, (v * v).sqrt()  # The second has no finite partial at zero.

    ny.checkpoint(function, x)[0].sum().backward()
    assert x.grad.tolist() == [2, 2]
    assert teacher.grad is None


def test_checkpoint_differentiates_only_its_own_calls():
    x = ny.tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(ny.ContextError, match="from outside it"):
        ny.checkpoint(lambda y: ny.grad(y, x), (x**3).sum())
    ny.checkpoint(lambda v: ny.grad((v**3).sum(), v), x).sum().backward()
    assert x.grad.tolist() == [6, 12]


def test_checkpoint_does_not_append_twice():
    cache, w, key = ny.KvCache(), ny.ones(1).requires_grad_(), ny.ones((1, 1, 1, 1))

    def function(k):
        cache.append(k, k)
        return ny.attention(k, cache) * w

    with pytest.raises(ny.ContextError, match="second time"):
        ny.checkpoint(function, key).sum().backward()
    assert len(cache) == 1
