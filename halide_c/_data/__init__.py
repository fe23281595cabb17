"""Buffers, the devices that may hold them, and the simulator's settings."""
