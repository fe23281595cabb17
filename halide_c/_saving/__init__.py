"""Saved pipelines, and the format that pickles share with them."""

# Pickles from version 0.1 look for these here.
from .pipelines import deserialize_func as deserialize_func
from .pipelines import deserialize_pipeline as deserialize_pipeline
