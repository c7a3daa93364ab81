#!/usr/bin/env python3
"""Prints the machine instructions in the main loop of each kernel of a CUDA export. Usage: main_loop.py best.cu

It needs nvcc, cuobjdump and nvdisasm on PATH, and no GPU. The main loop is the shortest of those with the most
multiply-adds, which is the one for full tiles.
"""

import collections
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator

MULTIPLY_ADDS = ("FFMA", "DFMA", "HMMA")


def loops(listing: str) -> Iterator[list[str]]:
    """The opcodes between each backward branch and its target."""
    lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?(\S+)([^;]*);", listing)
    for end, opcode, operands in lines:
        if opcode.startswith("BRA") and (target := re.search(r"0x([0-9a-f]+)", operands)):
            yield [own for at, own, _ in lines if int(target[1], 16) <= int(at, 16) <= int(end, 16)]


def products(loop: list[str]) -> int:
    return sum(opcode.startswith(MULTIPLY_ADDS) for opcode in loop)


def main() -> None:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        subprocess.run(["nvcc", "-arch=sm_90", "-cubin", "-Xptxas", "-v", sys.argv[1], "-o", cubin.name], check=True)
        listing = subprocess.check_output(["cuobjdump", "-sass", cubin.name], text=True)
    for kernel in listing.split("Function : ")[1:]:
        name = kernel.split()[0]
        if not name.endswith("_any") and (
            loop := max(loops(kernel), key=lambda it: (products(it), -len(it)), default=[])
        ):
            loads = collections.Counter(opcode for opcode in loop if opcode.startswith(("LDG", "LDS")))
            print(f"{name}: {products(loop)} of {len(loop)} instructions multiply and add; loads: {dict(loads)}")


if __name__ == "__main__":
    main()
