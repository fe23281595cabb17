"""Seeded, realistic pipelines with no schedule, on which the automatic scheduler is judged.

`draft.py` is a pipeline as it grows, `steps.py` has what it grows by, and `jobs.py` draws the
arrays and the steps, and writes the plain schedule.
"""
