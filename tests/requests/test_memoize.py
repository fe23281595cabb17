"""A memoized Func is computed again just when something that it depends on has changed."""

import numpy as np
import pytest

import halide_c as hl

x, y = hl.vars("x y")
pytestmark = pytest.mark.parametrize("target", ["host", "host-simulator"])


@pytest.fixture(autouse=True)
def _empty_cache():
    size = hl.set_memoization_cache_size(0)
    hl.set_memoization_cache_size(size)
    yield
    hl.set_memoization_cache_size(size)


def counted(source):
    """A copy of `source`, and a list that grows each time that it is computed."""
    calls, copy = [], hl.Func()

    def count(given, out):
        calls.append(given.shape)
        out[...] = given

    copy.define_extern(count, [source], source.type(), source.args())
    return copy, calls


def test_params_and_regions_are_in_the_key_and_producers_are_skipped(target):
    used, unused = hl.Param(hl.Float(32), "used"), hl.Param(hl.Int(32), "unused")
    producer, calls = counted(hl.lambda_func(x, x * used))
    table = hl.lambda_func(x, (producer[x], hl.u8(x)))
    table[x] = (table[x][0] + 1, table[x][1])
    out = hl.lambda_func(x, table[x][0] + table[x][1] + unused)
    table.compute_root().memoize()
    for a, b, size, count in [(2, 0, 4, 1), (2, 5, 4, 1), (3, 5, 4, 2), (2, 1, 4, 2), (2, 1, 5, 3)]:
        result = out.realize([size], target, param_map={used: a, unused: b})
        assert list(np.array(result)) == [i * a + 1 + i + b for i in range(size)]
        assert len(calls) == count


def test_a_producer_that_others_need_is_not_skipped(target):
    shared, calls = counted(hl.lambda_func(x, x))
    table = hl.lambda_func(x, shared[x] * 2).compute_root().memoize()
    out = hl.lambda_func(x, table[x] + shared[x])
    for _ in range(2):
        assert list(np.array(out.realize([3], target))) == [0, 3, 6]
    assert len(calls) == 2


def test_an_images_contents_are_in_the_key_unless_it_is_tagged(target):
    data = np.zeros((3, 9), np.uint8)[:, ::2]
    image, version = hl.Buffer(data), hl.Param(hl.Int(32), "version")
    exact, calls = counted(hl.lambda_func(x, image[x, 2]))
    tagged = hl.lambda_func(x, hl.memoize_tag(image[x, 2], version))
    out = hl.lambda_func(x, (exact[x], tagged[x]))
    exact.compute_root().memoize()
    tagged.compute_root().memoize()

    def last():
        return [each[4] for each in out.realize([5], target)], len(calls)

    assert [last(), last()] == [([0, 0], 1)] * 2
    data[2, 4] = 7
    assert last() == ([7, 0], 2)
    version.set(1)
    assert last() == ([7, 7], 2)


def test_rows_are_shared_among_threads_and_the_least_recently_used_go(target):
    rows, calls = counted(hl.lambda_func(x, y, x + y))
    first = hl.Param(hl.Int(32), "first")
    out = hl.lambda_func(x, y, rows[x, y + first])
    rows.compute_at(out.parallel(y), y).memoize()

    def computed(start, count):
        calls.clear()
        result = np.array(out.realize([1000, count], target, param_map={first: start}))
        assert (result == np.add.outer(range(start, start + count), range(1000))).all()
        return len(calls)

    assert [computed(0, 8), computed(4, 8)] == [8, 4]
    hl.set_memoization_cache_size(0)
    hl.set_memoization_cache_size(9000)  # Two rows.
    assert [computed(row, 1) for row in (0, 1, 0, 2, 0, 1)] == [1, 1, 0, 1, 0, 1]
    hl.set_memoization_cache_size(100)
    assert [computed(0, 1), computed(0, 1)] == [1, 1]


def test_eviction_keys(target):
    p = hl.Param(hl.Int(32), "p")
    table, calls = counted(hl.lambda_func(x, x + p))
    out = hl.lambda_func(x, table[x])
    table.compute_root().memoize(hl.EvictionKey(p))
    for evicted, count in ((5, 2), (5, 2), (-1, 3)):
        hl.evict_memoized(evicted)
        assert [out.realize([1], target, param_map={p: each})[0] for each in (-1, 2)] == [-1, 2]
        assert len(calls) == count


def test_pipelines_do_not_mistake_each_others_values(target):
    for value in (1, 2):
        table = hl.Func()
        table.define_extern(lambda out, value=value: out.fill(value), [], hl.Int(32), 1)
        assert hl.lambda_func(x, table.compute_root().memoize()[x]).realize([1], target)[0] == value


def test_what_reads_an_output_that_is_updated_in_place_is_refused(target):
    kept = hl.lambda_func(x, hl.undef(hl.Int(32)))
    copy = hl.lambda_func(x, kept[x]).compute_root().memoize()
    with pytest.raises(hl.ScheduleError, match="undef"):
        hl.Pipeline([kept, hl.lambda_func(x, copy[x])]).realize([2], target)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (lambda f, out: f.memoize(), "inlined"),
        (lambda f, out: out.memoize(), "an output"),
        (lambda f, out: f.compute_at(out, x).store_root().memoize(), "stored outside"),
        (lambda f, out: f.compute_root().memoize(x), "eviction key"),
        (lambda f, out: hl.memoize_tag(f[0], x), "keys that mention only"),
    ],
)
def test_mistakes_are_named(target, schedule, message):
    def attempt():
        f = hl.lambda_func(x, x)
        out = hl.lambda_func(x, f[x])
        schedule(f, out)
        out.realize([2], target)

    with pytest.raises(hl.HalideError, match=message):
        attempt()


def test_what_a_tail_computes_from_nothing_is_not_remembered(target):
    first = hl.lambda_func(x, 10 + x)
    kept = hl.lambda_func(x, first[x])
    rounded = hl.lambda_func(x, kept[x])
    last = hl.lambda_func(x, rounded[x])
    rounded.compute_at(last, x).split(x, y, x, 2, hl.TailStrategy.RoundUp)
    kept.compute_at(rounded, x).memoize()
    first.compute_at(last, x)
    np.testing.assert_array_equal(last.realize([4], hl.Target(target)), [10, 11, 12, 13])


@pytest.mark.parametrize("through", [False, True])
def test_no_window_relies_on_what_a_hit_has_skipped(target, through):
    table = hl.lambda_func(x, x * x + 1)
    pairs = hl.lambda_func(x, table[x] + table[x + 1])
    kept = hl.lambda_func(x, pairs[x])
    last = hl.lambda_func(x, kept[x])
    kept.compute_at(last, x).memoize()
    if through:
        pairs.compute_at(last, x)
    table.store_root().compute_at(pairs if through else kept, x)
    for size in (1, 2, 4):
        result = last.realize([size], hl.Target(target))
        np.testing.assert_array_equal(result, [3, 7, 15, 27][:size])
