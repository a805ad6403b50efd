"""The hot array operations, each tested against a plain oracle.

They are pure functions on the CPU. `cpu.Ops` lists those that also have a form in `cuda`.
"""
