"""Compile the launches listed on standard input for each GPU generation named. It needs no GPU.

It is a process of its own, because Triton cannot both interpret and compile in one.
"""

import json
import sys
from importlib import import_module

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

for module, name, signature, constants, warps in json.load(sys.stdin):
    source = ASTSource(getattr(import_module(module), name), signature, constants)
    for generation in sys.argv[1:]:
        target = GPUTarget("cuda", int(generation), 32)
        compiled = triton.compile(source, target, {"num_warps": warps})
        print(name, generation, len(compiled.asm["cubin"]), compiled.metadata.shared)
