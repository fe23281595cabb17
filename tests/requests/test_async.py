"""async_ and ring_buffer overlap work on several threads, and change nothing on one."""

import threading

import numpy as np
import pytest

import halide_c as hl

x, y, yi = hl.vars("x y yi")
INT = hl.Int(32)
PATIENCE = 20  # Seconds, which only a failure waits.


@pytest.fixture
def threads():
    before = hl.set_num_threads(2)
    yield hl.set_num_threads
    hl.set_num_threads(before)


def copy_with(action, source):
    """A copy of `source` that calls `action` with each row that it starts at."""

    def function(given, out, mins):
        action(mins[1][1])
        out[...] = given

    copy = hl.Func()
    copy.define_extern(function, [source], INT, [x, y])
    return copy


def test_independent_producers_run_at_once(threads):
    meeting = threading.Barrier(2, timeout=PATIENCE)
    shared = hl.lambda_func(x, y, x + y).compute_root()
    a, b = (
        copy_with(lambda _: meeting.wait(), hl.lambda_func(x, y, shared[x, y] * k)) for k in (2, 3)
    )
    out = hl.lambda_func(x, y, a[x, y] + b[x, y])
    a.compute_root().async_()
    assert (np.array(out.realize([4, 3])) == 5 * np.add.outer(range(3), range(4))).all()


@pytest.mark.parametrize("storage", ["window", "ring"])
def test_a_producer_runs_while_its_consumer_does(threads, storage):
    is_consuming, has_gone_on = threading.Event(), threading.Event()

    def produce(row):
        if row == 4:
            assert is_consuming.wait(PATIENCE)
            has_gone_on.set()

    def consume(row):
        is_consuming.set()
        assert has_gone_on.wait(PATIENCE)

    source = hl.lambda_func(x, y, x * y)
    producer = copy_with(produce, source)
    consumer = copy_with(consume, producer)
    out = hl.lambda_func(x, y, consumer[x, y])
    for func in (source, producer, consumer):
        func.compute_at(out, y)
    if storage == "window":
        producer.store_root().async_()
    else:
        producer.hoist_storage_root().ring_buffer(8).async_()
    assert (np.array(out.realize([5, 12])) == np.outer(range(12), range(5))).all()


def chain():
    a, b, c, out = hl.funcs("a b c out")
    a[x, y] = x * x + 3 * y * y
    b[x, y] = a[x, y - 1] + a[x + 1, y + 1]
    c[x, y] = 0
    c[x, y] += b[x, y - 2] * 3 + b[x, y + 1]
    out[x, y] = c[x, y] - c[x, y + 1] + a[x, y]
    return a, b, c, out


def sliding(a, b, c, out):
    for func in (a, b, c):
        func.store_root().compute_at(out, y)
    b.async_()


def all_sliding(a, b, c, out):
    for func in (a, b, c):
        func.store_root().compute_at(out, y).async_()


def folded(factor):
    return lambda a, b, c, out: c.store_root().compute_at(out, y).fold_storage(y, factor).async_()


def ring(size, is_async=True):
    def schedule(a, b, c, out):
        out.split(y, y, yi, 3)
        a.compute_at(out, y)
        c.compute_at(out, y).hoist_storage_root().ring_buffer(size)
        if is_async:
            c.async_()

    return schedule


def with_tails(a, b, c, out):
    out.vectorize(x, 4).split(y, y, yi, 2).reorder(y, yi)
    c.store_root().compute_at(out, y).async_()


def nested(a, b, c, out):
    out.split(y, y, yi, 8).parallel(y).vectorize(x, 4)
    c.store_at(out, y).compute_at(out, yi).async_()
    b.store_at(c, hl.Var.outermost()).compute_at(c, y).async_()


SCHEDULES = {
    "sliding": sliding,
    "all sliding": all_sliding,
    **{f"fold {factor}": folded(factor) for factor in (2, 3, 16)},
    **{f"ring {size}": ring(size) for size in (1, 2, 5)},
    "ring of a Param": ring(hl.Param(INT, "copies", 3)),
    "ring alone": ring(3, is_async=False),
    "nested": nested,
    "with tails": with_tails,
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_results_are_unchanged_on_any_number_of_threads(threads, name):
    funcs = chain()
    expected = np.array(funcs[-1].realize([9, 21], "host-reference"))
    SCHEDULES[name](*funcs)
    assert (np.array(funcs[-1].realize([9, 21], "host-simulator")) == expected).all()
    for count in (1, 2, 5):
        threads(count)
        for height in (1, 4, 21):
            assert (np.array(funcs[-1].realize([9, height])) == expected[:height]).all()


def test_a_failure_ahead_ends_the_run(threads):
    f = hl.lambda_func(x, y, hl.require(y < 30, x, "row", y))
    out = hl.lambda_func(x, y, f[x, y] + f[x, y + 1])
    f.store_root().compute_at(out, y).async_()
    with pytest.raises(hl.ParamError, match="row 30"):
        out.realize([4, 100])


def test_a_ring_needs_hoisted_storage_and_a_positive_size():
    _, _, c, out = chain()
    with pytest.raises(hl.ScheduleError, match="positive"):
        c.ring_buffer(0)
    c.compute_at(out, y).ring_buffer(2)
    with pytest.raises(hl.ScheduleError, match="hoist_storage"):
        out.realize([2, 2])
