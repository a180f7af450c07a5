import collections
import gc

import numpy as np
import pytest

import nybble as ny


def test_nested_arguments_and_results():
    pair = collections.namedtuple("pair", "low high")

    def function(parameters, x, unused):
        y = x @ parameters["w"] + parameters["b"][0]
        return {"y": y, "range": pair(y.min(), y.max()), "nothing": unused}

    graph = ny.compile(function, {"w": ny.zeros((2, 2)), "b": [0.0]}, ny.zeros(2), None)
    w = np.array([[1, 2], [3, 4]], np.float32)
    result = graph({"b": [10.0], "w": w}, ny.ones(2), None)
    assert result["y"].tolist() == [14, 16]
    assert (result["range"].low.item(), result["range"].high.item()) == (14, 16)
    assert result["nothing"] is None

    with pytest.raises(ny.ValueError, match=r"inputs\[0\] must be a dict with the keys"):
        graph({"w": w}, ny.ones(2), None)
    with pytest.raises(ny.ValueError, match="inputs must have length 3"):
        graph()
    with pytest.raises(ny.ShapeError, match=r"has shape \[3\]; expected \[2\]"):
        graph({"b": [1.0], "w": w}, ny.ones(3), None)


def test_a_training_step_has_the_eager_bits(rng):
    start = rng.standard_normal((4, 32), np.float32)
    frozen = ny.quantize(rng.standard_normal((32, 32), np.float32), "q4_0")

    def trainer():
        w = ny.tensor(start, requires_grad=True)
        source = ny.random.Generator(1)

        def step(x):
            w.grad = None
            h = ny.silu(ny.linear(x, frozen)) * source.bernoulli(0.8, x.shape)
            loss = (ny.linear(h, w) ** 2).mean()
            loss.backward()
            with ny.no_grad():
                w[...] -= 1e-3 * w.grad
            return loss.detach()

        return step, [w, source]

    eager, eager_state = trainer()
    step, state = trainer()
    graph = ny.compile(step, ny.zeros((8, 32)), state=state)
    w = state[0]
    del step, state
    gc.collect()
    batches = [ny.tensor(rng.standard_normal((8, 32), np.float32)) for _ in range(4)]
    losses = [graph(x) for x in batches]
    assert [loss.item() for loss in losses] == [eager(x).item() for x in batches]
    assert w.tolist() == eager_state[0].tolist() != start.tolist()


def test_an_exported_result_is_not_overwritten():
    graph = ny.compile(lambda x: x + 1, 0.0)
    arrays = [graph(float(i)).numpy() for i in range(5)]
    assert arrays == [1, 2, 3, 4, 5]


def test_the_shared_generator_is_state_too():
    with pytest.raises(ny.ContextError, match="not listed"):
        ny.compile(lambda: ny.random.rand(3))
    graph = ny.compile(lambda: ny.random.rand(3), state=ny.random.shared)
    ny.random.seed(4)
    drawn = [graph().tolist(), graph().tolist()]
    ny.random.seed(4)
    assert drawn == [ny.random.rand(3).tolist(), ny.random.rand(3).tolist()]


@pytest.mark.parametrize("read", [bool, float, np.asarray, ny.Tensor.tolist, ny.Tensor.numpy])
def test_reading_a_symbol_raises(read):
    with pytest.raises(ny.ContextError, match="no values until its graph runs"):
        ny.compile(read, 1.0)


def test_bad_calls_leave_eager_code_working():
    with pytest.raises(ZeroDivisionError):
        ny.compile(lambda x: 1 / 0, 1.0)
    for call in (
        lambda: ny.compile(None),
        lambda: ny.compile(lambda: "text"),
        lambda: ny.compile(lambda: (), state=["text"]),
        lambda: ny.compile(lambda: ()).buffer(None),
    ):
        with pytest.raises(ny.DTypeError):
            call()
    x = ny.ones(1)
    x += ny.random.rand(1) * 0
    assert x.item() == 1


def test_symbols(rng):  # G-51
    builder = ny.GraphBuilder()
    x = builder.symbol("x", (2, 3))
    hidden = builder.symbol("hidden", (2, 3))
    y = builder.define("y", hidden.sum(axis=1))
    builder.define(hidden, x * builder.symbol_like("w", ny.zeros(3)))
    graph = builder.compile()
    assert (graph.info.inputs, graph.info.outputs) == (["x", "w"], ["y"])

    values = rng.integers(0, 9, (2, 3)).astype(np.float32)
    graph.buffer(x)[...] = values
    with pytest.raises(ny.ValueError, match="'w' is unbound"):
        graph.run()
    graph.bind("w", [1.0, 2.0, 3.0])
    graph.run()
    assert graph.buffer(y).tolist() == (values @ [1, 2, 3]).tolist()
    assert graph(values, ny.ones(3))[0].tolist() == values.sum(axis=1).tolist()

    builder.define(x, hidden + 1)
    with pytest.raises(ny.ValueError, match="cycle"):
        builder.compile()


def test_a_graph_grows_nothing_from_outside():
    cache, growing, key = ny.KvCache(), ny.GrowingTensor((0,), 8), ny.zeros((1, 1, 1, 1))
    with pytest.raises(ny.ContextError, match="cache from outside"):
        ny.compile(lambda k: cache.append(k, k), key)
    with pytest.raises(ny.ContextError, match="tensor from outside"):
        ny.compile(growing.append, ny.zeros(()), state=[growing.tensor])
    assert (len(cache), growing.tensor.size) == (0, 0)


def test_strided_arguments_may_not_overlap():
    def update(a, b):
        a += 1
        b += 10

    graph, x = ny.compile(update, ny.zeros(2), ny.zeros(2)), ny.zeros((3, 2))
    for a, b in [(x[:2, 0], x[0]), (x[1::-1, 0], x[0]), (x[:2, 0], x[1])]:
        with pytest.raises(ny.ValueError, match="shares memory"):
            graph(a, b)
    graph(x[1::-1, 1], x[2])
    assert x.tolist() == [[0, 1], [0, 1], [10, 10]]


def test_no_scope_hides_that_a_run_has_no_derivative():
    x, w = ny.ones(2), ny.ones(2).requires_grad_()
    square, scale = ny.compile(lambda v: v * v, x), ny.compile(lambda v: v * w, x)
    with ny.trace():
        y = (square(x) + x).sum()
    with pytest.raises(ny.ContextError, match="no derivative"):
        ny.grad(y, x)
    with pytest.raises(ny.ContextError, match="no derivative"):
        (ny.checkpoint(scale, x) + w).sum().backward()
