"""Causal float32 attention, in GOPS over the visible half of the scores. Shapes are (batch,
positions, query heads / key heads, head size). The int8 rows stand beside nybble's own float."""

import importlib
from collections.abc import Iterator
from functools import partial

from kernel_case import Case
from target_row import Goal

SHAPES = ((1, 2048, 8, 8, 64), (1, 512, 9, 3, 64), (1, 1024, 32, 8, 128))
CACHE_DEPTH = 2048


def prompt_cases(batch: int, length: int, heads: int, key_heads: int, size: int) -> Iterator[Case]:
    ny, torch = map(importlib.import_module, ("nybble", "torch"))
    generator = torch.Generator().manual_seed(0)
    # Each library gets its own layout: heads come before positions in PyTorch's.
    *theirs, their_cotangent = (
        torch.randn(batch, count, length, size, generator=generator)
        for count in (heads, key_heads, key_heads, heads)
    )
    *ours, our_cotangent = (
        ny.tensor(x.transpose(1, 2).contiguous().numpy()) for x in (*theirs, their_cotangent)
    )
    attend = partial(ny.attention, causal=True)
    peer = partial(
        torch.nn.functional.scaled_dot_product_attention,
        is_causal=True,
        enable_gqa=heads != key_heads,
    )
    our_variables = [x.copy().requires_grad_() for x in ours]
    their_variables = [x.clone().requires_grad_() for x in theirs]
    their_backward = partial(
        torch.autograd.grad,
        peer(*their_variables),
        their_variables,
        their_cotangent,
        retain_graph=True,
    )
    forward, backward = {}, {}
    for precision in ("float", "int8"):
        forward[precision] = partial(attend, *ours, precision=precision)
        output = attend(*our_variables, precision=precision)
        backward[precision] = partial(ny.vjp, output, our_variables, our_cotangent)

    shape = f"({batch}, {length}, {heads}/{key_heads}, {size})"
    product = batch * heads * length * length * size / 1e9
    for name, amount, runs, their_run in (
        ("forward", 2 * product, forward, partial(peer, *theirs)),
        ("backward", 5 * product, backward, their_backward),
    ):
        is_target = (batch, length, heads, key_heads, size) == SHAPES[0]
        goal = Goal(10, 1.4) if is_target else None
        work = f"{name} attention, {shape}"
        yield Case(work, amount, "GOPS", runs["float"], {"PyTorch": their_run}, goal, "float32")
        goal = Goal(10, 1.25) if is_target and name == "forward" else None
        own = {"nybble's float32": runs["float"]}
        yield Case(f"int8 {work}", amount, "GOPS", runs["int8"], own, goal, "int8")


def one_query_case(heads: int, key_heads: int, size: int) -> Case:
    ny, torch = map(importlib.import_module, ("nybble", "torch"))
    generator = torch.Generator().manual_seed(0)
    q = torch.randn(1, heads, 1, size, generator=generator)
    k, v = (torch.randn(1, key_heads, CACHE_DEPTH, size, generator=generator) for _ in range(2))
    query, keys, values = (ny.tensor(x.transpose(1, 2).contiguous().numpy()) for x in (q, k, v))
    cache = ny.KvCache("float32")
    cache.append(keys, values)
    peer = partial(torch.nn.functional.scaled_dot_product_attention, q, k, v, enable_gqa=True)
    return Case(
        f"one query, (1, {CACHE_DEPTH}, {heads}/{key_heads}, {size})",
        4 * heads * CACHE_DEPTH * size / 1e9,
        "GOPS",
        partial(ny.attention, query, cache, causal=True),
        {"PyTorch": peer},
    )


def cases(_threads: int) -> Iterator[Case]:
    for shape in SHAPES:
        yield from prompt_cases(*shape)
    yield one_query_case(9, 3, 64)
