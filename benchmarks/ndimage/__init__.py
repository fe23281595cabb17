"""Thirty filters, beside SciPy and OpenCV."""
