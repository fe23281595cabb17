"""Saved pipelines, and the format that pickles share with them."""

# Pickles from version 0.1 look for these here, where a module of this name was.
from .._base.old_pickles import deserialize_func as deserialize_func
from .._base.old_pickles import deserialize_pipeline as deserialize_pipeline
