"""Attention and its gradients against PyTorch's in float64, over random shapes and masks."""

import random
from dataclasses import dataclass

import pytest
import torch

import nybble as ny

# Errors by the 2-norm, of the output and of gradients: `tight`, and those of G-45 and G-47.
TOLERANCES = {
    ("float32", "float"): (1e-5, 1e-5),
    ("float16", "float"): (2e-3, 2e-3),
    ("bfloat16", "float"): (1e-2, 1e-2),
    ("float32", "int8"): (2e-2, 3e-2),
}


@dataclass
class Problem:
    """Tensors are PyTorch's, in nybble's layout."""

    operands: list[torch.Tensor]
    mask: torch.Tensor | None
    cotangent: torch.Tensor
    causal: bool
    window: int | None
    scale: float | None


def random_problem(seed, dtype):
    draw = random.Random(seed)
    generator = torch.Generator().manual_seed(seed)

    def uniform(*shape):
        return (2 * torch.rand(shape, generator=generator) - 1).to(dtype)

    batch, key_heads = draw.randint(1, 3), draw.randint(1, 3)
    heads = key_heads * draw.choice([1, 1, 2, 5])
    queries = draw.choice([1, draw.randint(2, 30), draw.randint(31, 300)])
    keys = draw.choice([queries + 8, draw.randint(9, 70), draw.randint(71, 700)])
    size, value_size = draw.randint(4, 140), draw.randint(4, 140)
    operands = [
        uniform(batch, queries, heads, size),
        uniform(batch, keys, key_heads, size),
        uniform(batch, keys, key_heads, value_size),
    ]
    shape = [draw.choice([1, n]) for n in (batch, heads, queries)][draw.randint(0, 3) :]
    visible = uniform(*shape, keys) > draw.choice([-0.8, 0.3])
    additive = (2 * uniform(*shape, keys)).masked_fill(~visible, -torch.inf)
    return Problem(
        operands,
        mask=draw.choice([None, visible, additive]),
        cotangent=uniform(batch, queries, heads, value_size),
        causal=draw.random() < 0.5,
        window=draw.choice([None, draw.randint(8, keys)]),
        scale=draw.choice([None, draw.uniform(-0.2, 0.2)]),
    )


def peer_results(problem):
    """The output and the gradients. PyTorch's own causal flag aligns otherwise (S-14)."""
    q, k, v = variables = [x.double().requires_grad_() for x in problem.operands]
    queries, keys = q.shape[1], k.shape[1]
    ahead = torch.arange(keys) - torch.arange(keys - queries, keys)[:, None]
    visible = (ahead.abs() < (problem.window or queries + keys)) & ~(problem.causal & (ahead > 0))
    if problem.mask is None:
        mask = visible
    elif problem.mask.dtype == torch.bool:
        mask = visible & problem.mask
    else:
        variables.append(problem.mask.double().requires_grad_())
        mask = torch.where(visible, variables[-1], -torch.inf)
    output = torch.nn.functional.scaled_dot_product_attention(
        *(x.transpose(1, 2) for x in (q, k, v)),
        mask.expand(q.shape[0], q.shape[2], queries, keys),
        scale=problem.scale,
        enable_gqa=True,
    ).transpose(1, 2)
    return [output.detach(), *torch.autograd.grad(output, variables, problem.cotangent.double())]


def our_results(problem, precision):
    variables = [ny.tensor(x, requires_grad=True) for x in problem.operands]
    mask = None if problem.mask is None else ny.tensor(problem.mask)
    if mask is not None and mask.dtype != "bool":
        variables.append(mask.requires_grad_())
    output = ny.attention(
        *variables[:3], mask, problem.causal, problem.scale, precision, problem.window
    )
    results = [output, *ny.vjp(output, variables, ny.tensor(problem.cotangent))]
    return [torch.from_dlpack(x.detach()).double() for x in results]


@pytest.mark.parametrize("seed", range(120))
def test_output_and_gradients(seed):
    (dtype, precision), (of_output, of_gradients) = list(TOLERANCES.items())[seed % len(TOLERANCES)]
    problem = random_problem(seed, getattr(torch, dtype))
    pairs = zip(our_results(problem, precision), peer_results(problem), strict=True)
    for name, (got, want) in zip(("output", "dq", "dk", "dv", "dmask"), pairs, strict=False):
        tolerance = of_output if name == "output" else of_gradients
        assert got.shape == want.shape, name
        assert (got - want).norm() <= tolerance * want.norm(), name
