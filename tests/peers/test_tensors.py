"""Result dtypes, gradients and shared memory against PyTorch."""

import itertools
import operator
import random

import pytest
import torch

import nybble as ny

NUMBERS = [True, 2, 2.5, 2j]
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "lt", "eq"]
UNARY = [
    "abs",
    "neg",
    "sign",
    "square",
    "sqrt",
    "exp",
    "reciprocal",
    "floor",
    "angle",
    "isnan",
    "sum",
    "prod",
    "max",
    "any",
    "argmax",
]


def operands():
    """Pairs of the same operand for each library: vectors, tensors without axes, and numbers."""
    for dtype, shape in itertools.product(ny.DType, [(2,), ()]):
        yield ny.ones(shape, dtype), torch.ones(shape, dtype=getattr(torch, dtype))
    yield from zip(NUMBERS, NUMBERS, strict=True)


def torch_dtype(function, *arguments):
    """The name of the result's dtype, or None if PyTorch refuses."""
    try:
        name = str(function(*arguments).dtype).removeprefix("torch.")
    except (RuntimeError, TypeError):
        return None
    return "complex64" if name.endswith("complex32") else name  # nybble has no 16-bit complex.


@pytest.mark.filterwarnings("ignore:.*Complex")
@pytest.mark.parametrize("name", OPERATORS)
def test_dtypes_of_operators(name):
    apply, compared, wrong = getattr(operator, name), 0, []
    for (a, peer_a), (b, peer_b) in itertools.product(operands(), repeat=2):
        if a is peer_a and b is peer_b:
            continue
        # PyTorch refuses every other power of two bools, as nybble does this one.
        if name == "pow" and b is True and ny.result_type(a, b) == "bool":
            continue
        if want := torch_dtype(apply, peer_a, peer_b):
            compared += 1
            try:
                got = apply(a, b).dtype
            except ny.DTypeError as error:
                got = str(error)
            if got != want:
                wrong.append((a, b, got, want))
    assert compared > 150
    assert wrong == []


@pytest.mark.parametrize("name", UNARY)
def test_dtypes_of_functions(name):
    wanted = {
        x.dtype: torch_dtype(getattr(torch, name), peer) for x, peer in operands() if x is not peer
    }
    wanted = {dtype: want for dtype, want in wanted.items() if want}
    assert len(wanted) > 6
    if name == "any":
        wanted[ny.uint8] = "bool"  # As in NumPy. PyTorch keeps uint8, which was once its bool.
    assert {dtype: getattr(ny, name)(ny.ones(2, dtype)).dtype for dtype in wanted} == wanted


ROWS = [2, 0, 2, 1]
# Each step maps two 4x4 tensors to one, with `m` as the library.
STEPS = [
    lambda m, a, b: a + b[1],
    lambda m, a, b: a - b[:, :1],
    lambda m, a, b: a * b,
    lambda m, a, b: a / (abs(b) + 1),
    lambda m, a, b: a @ b.T / 4,
    lambda m, a, b: m.exp(a / (abs(a) + 1)),
    lambda m, a, b: m.log(a * a.conj() + 1),
    lambda m, a, b: m.sqrt(abs(a) + 1) * b,
    lambda m, a, b: m.sin(a / (abs(a) + 1)) * m.cosh(b / (abs(b) + 1)),
    lambda m, a, b: (abs(a) + 0.5) ** (b / (abs(b) + 1)),
    lambda m, a, b: a.conj() * b.real,
    lambda m, a, b: a * b.sum(0) / 4,
    lambda m, a, b: a - b.mean(),
    lambda m, a, b: a + b.var(**{"ddof" if m is ny else "correction": 1}),
    lambda m, a, b: m.cumsum(a, 0) / 2,
    lambda m, a, b: m.cumprod(a / (abs(a) + 1), 1),
    lambda m, a, b: a + m.prod(b / (abs(b) + 1), 1),
    lambda m, a, b: m.where(abs(a) > 0.7, a, b),
    lambda m, a, b: a[ROWS][:, ROWS] + b,
    lambda m, a, b: m.concatenate([a[:1], b[1:]]),
    lambda m, a, b: m.stack([a, b], 1).reshape(4, 4, 2)[..., 1],
    lambda m, a, b: m.roll(m.flip(a, (0,)), 1, 1),
    lambda m, a, b: m.tril(a) + m.diag(m.diagonal(b)),
    lambda m, a, b: m.tile(a[::2, 1::2], (2, 2)),
    lambda m, a, b: m.einsum("ij,kj,k->ik", a, b, a[0]) / 8,
    lambda m, a, b: m.outer(a[0], b[:, 1]),
    lambda m, a, b: overwritten(a + 0, b),
]
REAL_STEPS = [
    lambda m, a, b: m.tanh(a) * m.sigmoid(b) + m.erf(a),
    lambda m, a, b: m.maximum(a, b) - m.amin(b, 0),
    lambda m, a, b: m.clamp(a, -0.55, 0.65) + m.relu(b),
    lambda m, a, b: m.softmax(a, 0) + m.log_softmax(b, 1) + m.logsumexp(a, 1),
    lambda m, a, b: m.arctan2(a, abs(b) + 1),
    lambda m, a, b: m.fmod(a, abs(b) + 1.1) + a % 0.77,
    lambda m, a, b: a + m.topk(b.reshape(-1), 4).values.sum() / 4,
]


def overwritten(target, b):
    target[1:3] = b[:2]
    target[[0, 3], [1, 2]] = b[3, :2]
    target *= 0.5
    return target


def run_chain(m, inputs, chain):
    values = list(inputs)
    for step, other in chain:
        values.append(step(m, values[-1], values[other]) + 0.1 * values[0])
    return abs(values[-1] + inputs[1]).sum()


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize("seed", range(60))
def test_gradients_of_a_random_chain(dtype, seed):
    choose = random.Random(seed)
    steps = STEPS if dtype.is_complex else STEPS + REAL_STEPS
    chain = [(choose.choice(steps), choose.randrange(i + 2)) for i in range(6)]
    torch.manual_seed(seed)
    *peers, tangent = (torch.randn(4, 4, dtype=dtype) for _ in range(3))
    inputs = [ny.tensor(x, requires_grad=True) for x in peers]
    peers = [x.requires_grad_() for x in peers]

    loss, peer_loss = run_chain(ny, inputs, chain), run_chain(torch, peers, chain)
    gradients = ny.grad(loss, inputs)
    wanted = torch.autograd.grad(peer_loss, peers, create_graph=True)
    along = (wanted[0].conj() * tangent).real.sum()
    pairs = [(loss, peer_loss), *zip(gradients, wanted, strict=True)]
    pairs.append((ny.jvp(loss, inputs[0], tangent), along))
    if along.requires_grad:
        second = ny.grad((gradients[0].conj() * tangent).real.sum(), inputs[0])
        pairs.append((second, torch.autograd.grad(along, peers[0])[0]))
    for got, want in pairs:
        torch.testing.assert_close(torch.from_dlpack(got), want.detach(), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("dtype", ny.DType)
def test_memory_is_shared(dtype):
    peer = torch.zeros(3, 4, dtype=getattr(torch, dtype))
    x = ny.from_dlpack(peer.T[1:])
    assert (x.dtype, x.shape) == (dtype, (3, 3))
    assert ny.zeros(1, peer.dtype).dtype == dtype
    x[0, 2] = 1
    torch.from_dlpack(x)[1, 0] = 1
    assert peer.nonzero().tolist() == [[0, 2], [2, 1]]
    copied = ny.tensor(peer)
    peer.zero_()
    assert copied.any()


def test_what_pytorch_cannot_share_is_copied():
    x = ny.arange(3)
    assert torch.from_dlpack(x[::-1]).tolist() == [2, 1, 0]
    torch.from_dlpack(ny.broadcast_to(x, (2, 3))).add_(1)
    assert x.tolist() == [0, 1, 2]
    with pytest.raises(ny.DTypeError):
        ny.from_dlpack(torch.zeros(2, dtype=torch.uint16))
