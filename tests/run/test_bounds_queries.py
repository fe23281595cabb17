"""A run that is given a Buffer with no memory only says what shape it should have."""

import numpy as np
import pytest

import halide_c as hl

x, y = hl.vars("x y")
U8 = hl.UInt(8)


def shape(buffer):
    return [(d.min(), d.extent(), d.stride()) for d in map(buffer.dim, range(buffer.dimensions()))]


def stencil():
    image = hl.ImageParam(U8, 2, "image")
    return image, hl.lambda_func(x, y, image[x - 1, y] + image[x + 1, y * 2]).vectorize(x, 8)


def test_a_callable_answers_and_a_default_tail_asks_for_no_more():
    image, f = stencil()
    given, out = (hl.Buffer.make_bounds_query(U8, sizes) for sizes in ([0, 0], [5, 3]))
    assert shape(out) == [(0, 5, 1), (0, 3, 5)]
    f.compile_to_callable([image])(given, out)
    assert shape(given) == [(-1, 7, 1), (0, 5, 7)]
    assert shape(out) == [(0, 5, 1), (0, 3, 5)]


def test_realize_computes_nothing_until_the_query_is_allocated():
    image, f = stencil()
    query, out = hl.Buffer.make_bounds_query(U8, [0, 0], "query"), np.full((2, 16), 9, np.uint8)
    image.set(query)
    f.realize(out)
    assert shape(query) == [(-1, 18, 1), (0, 3, 18)]
    assert (out == 9).all()
    query.allocate()
    query.fill(2)
    f.realize(out)
    assert (out == 4).all()


def test_a_query_of_the_wrong_type_or_rank_is_refused():
    image, f = stencil()
    for query in (
        hl.Buffer.make_bounds_query(hl.Int(8), [1, 1]),
        hl.Buffer.make_bounds_query(U8, []),
    ):
        with pytest.raises(hl.BoundsError, match="uint8 with 2 dimensions"):
            f.compile_to_callable([image])(query, np.zeros((1, 8), np.uint8))
