"""What the tests of lowering watch: the points that a run computes, and its loop nest."""

import re

import pytest


@pytest.fixture
def printed(capsys):
    """A function that gives the integers that have been printed: a tuple for each line."""
    return lambda: [tuple(map(int, line.split())) for line in capsys.readouterr().out.splitlines()]


@pytest.fixture
def nest(capsys):
    """A function that gives a Func's loop nest, less what keeps automatic names apart."""

    def describe(func):
        capsys.readouterr()
        func.print_loop_nest()
        return re.sub(r"\$\d+|(?<= v)\d+", "", capsys.readouterr().out)

    return describe
