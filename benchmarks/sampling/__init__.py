"""The sampling benchmarks: `python -m benchmarks.sampling`, and `.gpu` for a device."""
