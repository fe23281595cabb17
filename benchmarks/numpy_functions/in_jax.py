"""Each function under `jax.jit`: with `jax.numpy` for NumPy, and ported if it writes or loops."""

import types

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import fori_loop, scan

from benchmarks.numpy_functions import functions

jax.config.update("jax_enable_x64", True)


def with_jax(function):
    return types.FunctionType(function.__code__, {"np": jnp})


def repeat(count, step, state):
    return fori_loop(0, count, lambda _, state: step(*state), state)


def around(a):
    return a[1:-1, 2:] + a[1:-1, :-2] + a[2:, 1:-1] + a[:-2, 1:-1]


def jacobi_2d(a, b):
    def step(a, b):
        b = b.at[1:-1, 1:-1].set(0.2 * (a[1:-1, 1:-1] + around(a)))
        return a.at[1:-1, 1:-1].set(0.2 * (b[1:-1, 1:-1] + around(b))), b

    return repeat(100, step, (a, b))[0]


def heat_3d(u):
    def step(u):
        c = u[1:-1, 1:-1, 1:-1]
        change = u[2:, 1:-1, 1:-1] - 2 * c + u[:-2, 1:-1, 1:-1]
        change += u[1:-1, 2:, 1:-1] - 2 * c + u[1:-1, :-2, 1:-1]
        change += u[1:-1, 1:-1, 2:] - 2 * c + u[1:-1, 1:-1, :-2]
        u = u.at[1:-1, 1:-1, 1:-1].set(c + 0.1 * change)
        return (u.at[0].set(u[1]).at[-1].set(1.0),)

    return repeat(100, step, (u,))[0]


def wave(u):
    def step(before, u):
        c = u[1:-1, 1:-1]
        return u, jnp.pad(2 * c - before[1:-1, 1:-1] + 0.2 * (around(u) - 4 * c), 1)

    return repeat(200, step, (u, u))[1]


def gray_scott(u, v):
    def step(u, v):
        reaction, laplacian = u * v * v, with_jax(functions.laplacian)
        new_u = u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u)
        return new_u, v + 0.08 * laplacian(v) + reaction - 0.095 * v

    return sum(repeat(100, step, (u, v)))


def life(board):
    def step(board):
        rows = board + jnp.roll(board, 1, 0) + jnp.roll(board, -1, 0)
        count = rows + jnp.roll(rows, 1, 1) + jnp.roll(rows, -1, 1) - board
        return (((count == 3) | ((board == 1) & (count == 2))).astype(jnp.uint8),)

    return repeat(100, step, (board,))[0]


def cavity_flow(u, v, p):
    h, dt, nu = 0.05, 0.001, 0.1

    def slopes(a):
        return (a[1:-1, 2:] - a[1:-1, :-2]) / (2 * h), (a[2:, 1:-1] - a[:-2, 1:-1]) / (2 * h)

    def step(u, v, p):
        (ux, uy), (vx, vy) = slopes(u), slopes(v)
        b = (ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2

        def relax(p):
            p = p.at[1:-1, 1:-1].set(around(p) / 4 - h * h / 4 * b)
            p = p.at[:, -1].set(p[:, -2])
            p = p.at[0, :].set(p[1, :])
            return (p.at[:, 0].set(p[:, 1]).at[-1, :].set(0),)

        def advance(a, push):
            c = a[1:-1, 1:-1]
            drift = u[1:-1, 1:-1] * (c - a[1:-1, :-2]) + v[1:-1, 1:-1] * (c - a[:-2, 1:-1])
            new = c - dt / h * drift - dt * push + nu * dt / h**2 * (around(a) - 4 * c)
            return a.at[1:-1, 1:-1].set(new)

        (p,) = repeat(30, relax, (p,))
        px, py = slopes(p)
        return advance(u, px).at[-1, :].set(1), advance(v, py), p

    return repeat(10, step, (u, v, p))[0]


def tridiagonal(below, middle, above, right):
    def down(last, level):
        (c, d), (below, middle, above, right) = last, level
        scale = 1 / (middle - below * c)
        return ((above * scale, (right - below * d) * scale),) * 2

    def up(last, level):
        return (level[1] - level[0] * last,) * 2

    zero = jnp.zeros_like(right[0])
    return scan(up, zero, scan(down, (zero, zero), (below, middle, above, right))[1], reverse=True)[
        1
    ]


def mandelbrot(x, y):
    c = x[None, :] + 1j * y[:, None]

    def step(z, count):
        inside = z.real**2 + z.imag**2 < 4
        return jnp.where(inside, z * z + c, z), count + inside

    return repeat(60, step, (jnp.zeros_like(c), jnp.zeros(c.shape, jnp.int64)))[1]


def equalize(image):
    counts = jnp.bincount(image.ravel(), length=256)
    return (jnp.cumsum(counts) * 255 // image.size).astype(jnp.uint8)[image]


def compiled(name):
    function = jax.jit(globals().get(name) or with_jax(functions.FUNCTIONS[name]))
    return lambda *arrays: np.asarray(function(*arrays))


def prepared(array):
    """So that a call does not pay for the copy into JAX's own memory."""
    return jnp.array(array).block_until_ready()
