"""Running just in time: Pipelines, Kernels, Callables, tuning and profiles."""
