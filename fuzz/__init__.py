"""The fuzzer: random pipelines, schedules and arrays, held to the reference evaluator.

Run `python -m fuzz --help`. A case is a tree of Python source (`syntax`), drawn by `pipelines` and
`schedules`, judged by `harness` in a process of its own (`isolation`), and cut down by `shrink`.
"""
