#!/usr/bin/env python3
"""Times what a PyTorch user would write in place of a kernel of kernels/, in the same precision.

Usage: gpu_torch.py KERNEL NAME=SIZE...
Prints the least seconds of the plain form, which calls cuBLAS, cuDNN or cuSOLVER where it can, and then those under
torch.compile. The data is on the device. Copies that run side by side compile together, and then time in turn.
"""

import fcntl
import sys
from collections.abc import Callable
from typing import Any

import torch  # type: ignore[import-not-found]

Tensor = Any
Work = Callable[[], object]
# Takes a function to the form of it that is timed.
Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]


def floats(*shape: int) -> Tensor:
    return torch.rand(*shape, device="cuda") * 2 - 1


def repeated(wrap: Wrap, function: Callable[..., Any], *arguments: Tensor) -> Work:
    wrapped = wrap(function)
    return lambda: wrapped(*arguments)


def chain(wrap: Wrap, n: int) -> Work:
    return repeated(wrap, lambda a, b, c: (t := a @ b, t @ c), floats(n, n), floats(n, n), floats(n, n))


def atax(wrap: Wrap, m: int, n: int) -> Work:
    return repeated(wrap, lambda a, x: (t := a @ x, t @ a), floats(m, n).double(), floats(n).double())


def matvec(wrap: Wrap, m: int, n: int) -> Work:
    return repeated(wrap, lambda a, x, w: (a @ x, w @ a), floats(m, n), floats(n), floats(m))


def transpose(wrap: Wrap, m: int, n: int) -> Work:
    return repeated(wrap, lambda a, b: torch.add(a.T, b, alpha=0.5, out=b), floats(m, n), floats(n, m))


def heat(wrap: Wrap, passes: int, n: int) -> Work:
    def inside(u: Tensor) -> Tensor:
        return 0.5 * u[1:-1, 1:-1] + 0.125 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])

    def sweep(u: Tensor, v: Tensor) -> None:
        v[1:-1, 1:-1] = inside(u)

    step, u, v = wrap(sweep), floats(n, n), floats(n, n)
    return lambda: [(step(u, v), step(v, u)) for _ in range(passes)]


def lu(wrap: Wrap, n: int) -> Work:
    dominant = floats(n, n).double() + n * torch.eye(n, device="cuda")
    return repeated(wrap, lambda a: torch.linalg.lu_factor_ex(a, pivot=False), dominant)


def convolution(wrap: Wrap, filters: int, depth: int, h: int, w: int) -> Work:
    planes, weights = floats(1, depth, h + 2, w + 2), floats(filters, depth, 3, 3)
    return repeated(wrap, lambda a, b: torch.nn.functional.conv2d(a, b), planes, weights)


def paths(wrap: Wrap, n: int) -> Work:
    step = wrap(lambda d, k: torch.minimum(d, d.index_select(1, k) + d.index_select(0, k)))
    lengths = torch.randint(1, 100, (n, n), device="cuda", dtype=torch.int32)
    nodes = [torch.tensor([k], device="cuda") for k in range(n)]

    def work() -> None:
        d = lengths
        for k in nodes:
            d = step(d, k)

    return work


def blur(wrap: Wrap, h: int, w: int) -> Work:
    def both(a: Tensor) -> tuple[Tensor, Tensor]:
        b = a[:, :-4] + 4 * a[:, 1:-3] + 6 * a[:, 2:-2] + 4 * a[:, 3:-1] + a[:, 4:]
        return b, (b[:-4] + 4 * b[1:-3] + 6 * b[2:-2] + 4 * b[3:-1] + b[4:]) / 256

    return repeated(wrap, both, floats(h + 4, w + 4))


def attention(wrap: Wrap, n: int, d: int) -> Work:
    def head(q: Tensor, key: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        scores = q @ key.T
        weights = torch.exp((scores - scores.amax(1, keepdim=True)) / 8)
        return weights, weights @ v / weights.sum(1, keepdim=True)

    return repeated(wrap, head, floats(n, d), floats(n, d), floats(n, d))


def distances(wrap: Wrap, m: int, n: int, d: int) -> Work:
    def manhattan(x: Tensor, y: Tensor) -> Tensor:
        # Without the compiler, the differences would all be stored.
        return (x[:, None] - y).abs().sum(2) if torch.compiler.is_compiling() else torch.cdist(x, y, p=1)

    return repeated(wrap, manhattan, floats(m, d), floats(n, d))


def nbody(wrap: Wrap, n: int) -> Work:
    def pull(position: Tensor, mass: Tensor) -> Tensor:
        dx, dy, dz = (position[:, axis] - position[:, axis, None] for axis in range(3))
        square = dx * dx + dy * dy + dz * dz + 0.01
        weight = mass / (square * square.sqrt())
        return torch.stack([(weight * along).sum(1) for along in (dx, dy, dz)], 1)

    return repeated(wrap, pull, floats(n, 3), floats(n))


def least_seconds(work: Work) -> float:
    """Of up to twelve calls, within about a second."""
    times: list[float] = []
    while len(times) < 12 and sum(times) < 1:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3)
    return min(times)


def main() -> None:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    kernel = globals()[sys.argv[1]]
    sizes = {name: int(value) for name, value in (word.split("=") for word in sys.argv[2:])}
    forms: dict[str, Wrap] = {"torch": lambda function: function, "torch.compile": torch.compile}
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        works = {name: kernel(wrap, **sizes) for name, wrap in forms.items()}
        for work in works.values():
            work()
        torch.cuda.synchronize()
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, work in works.items():
            print(name, least_seconds(work), flush=True)


if __name__ == "__main__":
    main()
