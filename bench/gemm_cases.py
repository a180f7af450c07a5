"""Products x @ w.T, by M, N and K. In a packed row, each library that can lays `w` out first."""

import importlib
from collections.abc import Iterator
from functools import partial

import numpy as np

import nybble as ny
from gemm_libraries import Matrix, OneDnn, OpenBlas, aligned, find_library
from kernel_case import Case, Run
from target_row import Goal

SHAPES = ((1, 4096, 4096), (32, 3840, 3840), (306, 2048, 3840), (1024, 2048, 2048))

torch = importlib.import_module("torch")


def case(
    work: str, x: Matrix, w: Matrix, ours: Run, peers: dict[str, Run], goal: Goal | None = None
) -> Case:
    (m, k), n = x.shape, len(w)
    # One row is bound by memory.
    limit = None if m == 1 else "int8" if x.dtype == np.int8 else "float32"
    return Case(f"{work}, {m}×{n}×{k}", 2e-9 * m * n * k, "GOPS", ours, peers, goal, limit)


def checked(run: Run, out: Matrix, want: ny.Tensor) -> Run:
    """A peer that is called wrongly could be fast by doing something else."""
    out[...] = 0
    run()
    np.testing.assert_allclose(out, want.numpy(), atol=1e-2)
    return run


def goal_beside(target: int, onednn: OneDnn | None) -> Goal:
    """PyTorch alone is too slow a peer for a verdict."""
    return Goal(target, 1 if onednn else None)


def float32_cases(
    x: Matrix, w: Matrix, onednn: OneDnn | None, openblas: OpenBlas | None
) -> Iterator[Case]:
    a, b = ny.tensor(x), ny.tensor(w)
    want = ny.linear(a, b)
    out = aligned(want.numpy())
    tx, tw, tout = (torch.from_numpy(each) for each in (x, w, out))
    peers: dict[str, Run] = {"PyTorch": partial(torch.mm, tx, tw.T, out=tout)}
    if openblas:
        peers["OpenBLAS"] = checked(openblas.product(x, w, out), out, want)
    if onednn:
        peers["oneDNN"] = checked(onednn.product(x, w, out, packed=False), out, want)
    yield case("float32", x, w, partial(ny.linear, a, b), peers, goal_beside(7, onednn))
    if onednn:
        peers = peers | {"oneDNN": checked(onednn.product(x, w, out, packed=True), out, want)}
    yield case("float32, packed", x, w, partial(ny.linear, a, ny.pack(b)), peers)


def half_cases(x: Matrix, w: Matrix) -> Iterator[Case]:
    a, b = ny.tensor(x), ny.tensor(w)
    for dtype in ("float16", "bfloat16"):
        tx, tw = (torch.from_numpy(each).to(getattr(torch, dtype)) for each in (x, w))
        ours = partial(ny.linear, a.cast(dtype), b.cast(dtype))
        own: dict[str, Run] = {"nybble's float32": partial(ny.linear, a, b)}
        yield case(dtype, x, w, ours, own, Goal(8, 0.9))
        peer: dict[str, Run] = {"PyTorch": partial(torch.nn.functional.linear, tx, tw)}
        yield case(dtype, x, w, ours, peer, Goal(8, None) if len(x) == SHAPES[-1][0] else None)


def int8_case(x: Matrix, w: Matrix, onednn: OneDnn | None) -> Case:
    """Nothing checks oneDNN here: without VNNI, its sums saturate."""
    out = aligned(np.zeros((len(x), len(w)), np.int32))
    tx, tw = torch.from_numpy(x), torch.from_numpy(w)
    peers: dict[str, Run] = {"PyTorch": partial(torch._int_mm, tx, tw.T)}
    if onednn:
        peers["oneDNN"] = onednn.product(x, w, out, packed=False)
        peers["oneDNN, packed"] = onednn.product(x, w, out, packed=True)
    ours = partial(ny.matmul, ny.tensor(x), ny.tensor(w).T)
    return case("int8", x, w, ours, peers, goal_beside(9, onednn))


def cases(threads: int) -> Iterator[Case]:
    dnnl, blas = find_library("dnnl"), find_library("openblas")
    onednn = OneDnn(dnnl) if dnnl else None
    openblas = OpenBlas(blas, threads) if blas else None
    random = np.random.default_rng(0)

    def floats(rows: int, k: int) -> Matrix:
        return aligned(random.random((rows, k), np.float32) - 0.5)

    def codes(rows: int, k: int) -> Matrix:
        return aligned(random.integers(-128, 128, (rows, k), np.int8))

    for m, n, k in SHAPES:
        yield from float32_cases(floats(m, k), floats(n, k), onednn, openblas)
    for m, n, k in SHAPES[1:]:
        yield from half_cases(floats(m, k), floats(n, k))
    for m, n, k in SHAPES:
        yield int8_case(codes(m, k), codes(n, k), onednn)
