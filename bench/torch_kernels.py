"""PyTorch's side of device_kernels. For each line "WORK TYPE SIZE..." on standard input, it times
one turn on the GPU and prints the seconds that a run took, or 0 if it has no such kernel there."""

import importlib
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any

torch = importlib.import_module("torch")
functional = torch.nn.functional

TURN_SECONDS = 0.1


def normal(dtype: str, *shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=getattr(torch, dtype))


def attention(dtype: str, sizes: tuple[int, ...], backward: bool) -> Callable[[], object]:
    rows, columns, heads, key_heads, size = sizes
    q = normal(dtype, 1, heads, rows, size).requires_grad_(backward)
    k, v = (normal(dtype, 1, key_heads, columns, size).requires_grad_(backward) for _ in "kv")

    def forward() -> Any:
        return functional.scaled_dot_product_attention(q, k, v, is_causal=rows > 1, enable_gqa=True)

    return (lambda: torch.autograd.grad(forward().sum(), (q, k, v))) if backward else forward


@cache
def prepare(work: str, kind: str, sizes: tuple[int, ...]) -> Callable[[], object] | None:
    if not torch.cuda.is_available():
        return None
    if (work, kind) == ("matmul", "int8"):
        m, n, k = sizes
        a, b = (normal("float32", rows, k).to(torch.int8) for rows in (m, n))
        return lambda: torch._int_mm(a, b.T)
    if work == "linear_fp8":
        m, n, k = sizes
        a, b = (normal("float32", rows, k).to(torch.float8_e4m3fn) for rows in (m, n))
        one = torch.ones((), device="cuda")
        return lambda: torch._scaled_mm(a, b.T, one, one, out_dtype=torch.float32)
    if kind not in ("float32", "float16", "bfloat16"):
        return None
    if work in ("attention", "attention_backward"):
        return attention(kind, sizes, backward=work == "attention_backward")
    if work == "linear":
        m, n, k = sizes
        x, w = normal(kind, m, k), normal(kind, n, k)
        return lambda: functional.linear(x, w)
    x, y = normal(kind, *sizes), normal(kind, *sizes)
    return {
        "copy": x.clone,
        "add": lambda: x + y,
        "sum": x.sum,
        "softmax": lambda: x.softmax(-1),
        "rms_norm": lambda: functional.rms_norm(x, sizes[-1:]),
    }.get(work)


def seconds_a_run(run: Callable[[], object]) -> float:
    """As device_kernels measures it."""
    count = 1
    while True:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            run()
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        if seconds >= TURN_SECONDS and count > 1:
            return seconds / count
        count *= 2


def main() -> None:
    for line in sys.stdin:
        work, kind, *sizes = line.split()
        try:
            run = prepare(work, kind, tuple(map(int, sizes)))
            seconds = seconds_a_run(run) if run else 0.0
        except (RuntimeError, TypeError, AttributeError) as error:  # Such as an older PyTorch.
            print(f"PyTorch, {line.strip()}: {error}", file=sys.stderr)
            seconds = 0.0
        print(seconds, flush=True)


if __name__ == "__main__":
    main()
