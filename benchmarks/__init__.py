"""halide_c against Halide 21 and other libraries. `python -m benchmarks --help` says how."""
