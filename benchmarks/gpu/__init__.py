"""The benchmarks on a GPU: `python -m benchmarks.gpu --help`."""
