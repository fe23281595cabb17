"""The functions, and their arguments. `scale` shrinks the arrays, for a quick check."""

import numpy as np

ARGUMENTS = {}


def benchmark(arguments):
    """`arguments(random, n)` makes a call's arguments, where `n(size)` scales an extent."""

    def register(function):
        ARGUMENTS[function] = arguments
        return function

    return register


def photo(random, n):
    return (random.integers(0, 256, (n(1500), n(2000), 3), np.uint8),)


def grey(random, n):
    return (random.random((n(2000), n(2000)), np.float32),)


@benchmark(photo)
def sharpen(photo):
    p = np.pad(photo.astype(np.float32), ((1, 1), (1, 1), (0, 0)), "edge")
    soft = (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]) / 4
    return np.clip(photo + 1.5 * (photo - soft), 0, 255).astype(np.uint8)


@benchmark(photo)
def saturate(photo):
    rgb = photo.astype(np.float32) / 255
    luma = 0.299 * rgb[:, :, 0] + 0.587 * rgb[:, :, 1] + 0.114 * rgb[:, :, 2]
    vivid = luma[:, :, None] + 1.4 * (rgb - luma[:, :, None])
    return (np.sqrt(np.clip(vivid, 0, 1)) * 255).astype(np.uint8)


@benchmark(lambda random, n: grey(random, n) + grey(random, n))
def vegetation(red, infrared):
    index = (infrared - red) / (infrared + red + 1e-6)
    return np.where(index > 0.2, (index - 0.2) / 0.8, 0)


@benchmark(grey)
def sobel(a):
    across = a[:, 2:] - a[:, :-2]
    down = a[2:] - a[:-2]
    gx = across[:-2] + 2 * across[1:-1] + across[2:]
    gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return np.sqrt(gx**2 + gy**2)


@benchmark(lambda random, n: (*grey(random, n), random.random((5, 5), np.float32)))
def convolve(image, weights):
    h, w = image.shape[0] - 4, image.shape[1] - 4
    out = np.zeros((h, w), image.dtype)
    for i in range(5):
        for j in range(5):
            out += weights[i, j] * image[i : i + h, j : j + w]
    return out


@benchmark(lambda random, n: (random.random((n(700), n(700))), random.random((n(700), n(700)))))
def jacobi_2d(a, b):
    for _ in range(100):
        b[1:-1, 1:-1] = 0.2 * (
            a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1]
        )
        a[1:-1, 1:-1] = 0.2 * (
            b[1:-1, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1]
        )
    return a


@benchmark(lambda random, n: (random.random((n(80), n(80), n(80))),))
def heat_3d(u):
    for _ in range(100):
        c = u[1:-1, 1:-1, 1:-1]
        u[1:-1, 1:-1, 1:-1] = c + 0.1 * (
            (u[2:, 1:-1, 1:-1] - 2 * c + u[:-2, 1:-1, 1:-1])
            + (u[1:-1, 2:, 1:-1] - 2 * c + u[1:-1, :-2, 1:-1])
            + (u[1:-1, 1:-1, 2:] - 2 * c + u[1:-1, 1:-1, :-2])
        )
        u[0] = u[1]
        u[-1] = 1.0
    return u


@benchmark(lambda random, n: (random.random((n(600), n(600))),))
def wave(u):
    before = u.copy()
    for _ in range(200):
        after = np.zeros_like(u)
        after[1:-1, 1:-1] = (
            2 * u[1:-1, 1:-1]
            - before[1:-1, 1:-1]
            + 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
        )
        before, u = u, after
    return u


def laplacian(a):
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


@benchmark(lambda random, n: (random.random((n(500), n(500))), random.random((n(500), n(500))) / 4))
def gray_scott(u, v):
    for _ in range(100):
        reaction = u * v * v
        u = u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u)
        v = v + 0.08 * laplacian(v) + reaction - 0.095 * v
    return u + v


@benchmark(lambda random, n: (random.integers(0, 2, (n(1000), n(1000)), np.uint8),))
def life(board):
    for _ in range(100):
        rows = board + np.roll(board, 1, 0) + np.roll(board, -1, 0)
        count = rows + np.roll(rows, 1, 1) + np.roll(rows, -1, 1) - board
        board = ((count == 3) | ((board == 1) & (count == 2))).astype(np.uint8)
    return board


@benchmark(lambda random, n: tuple(np.zeros((n(400), n(400))) for _ in "uvp"))
def cavity_flow(u, v, p):
    h, dt, nu = 0.05, 0.001, 0.1
    for _ in range(10):
        un, vn = u.copy(), v.copy()
        ux = (u[1:-1, 2:] - u[1:-1, :-2]) / (2 * h)
        uy = (u[2:, 1:-1] - u[:-2, 1:-1]) / (2 * h)
        vx = (v[1:-1, 2:] - v[1:-1, :-2]) / (2 * h)
        vy = (v[2:, 1:-1] - v[:-2, 1:-1]) / (2 * h)
        b = (ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2
        for _ in range(30):
            pn = p.copy()
            p[1:-1, 1:-1] = (
                pn[1:-1, 2:] + pn[1:-1, :-2] + pn[2:, 1:-1] + pn[:-2, 1:-1]
            ) / 4 - h * h / 4 * b
            p[:, -1] = p[:, -2]
            p[0, :] = p[1, :]
            p[:, 0] = p[:, 1]
            p[-1, :] = 0
        uc, vc = un[1:-1, 1:-1], vn[1:-1, 1:-1]
        u[1:-1, 1:-1] = (
            uc
            - dt / h * (uc * (uc - un[1:-1, :-2]) + vc * (uc - un[:-2, 1:-1]))
            - dt / (2 * h) * (p[1:-1, 2:] - p[1:-1, :-2])
            + nu
            * dt
            / h**2
            * (un[1:-1, 2:] + un[1:-1, :-2] + un[2:, 1:-1] + un[:-2, 1:-1] - 4 * uc)
        )
        v[1:-1, 1:-1] = (
            vc
            - dt / h * (uc * (vc - vn[1:-1, :-2]) + vc * (vc - vn[:-2, 1:-1]))
            - dt / (2 * h) * (p[2:, 1:-1] - p[:-2, 1:-1])
            + nu
            * dt
            / h**2
            * (vn[1:-1, 2:] + vn[1:-1, :-2] + vn[2:, 1:-1] + vn[:-2, 1:-1] - 4 * vc)
        )
        u[-1, :] = 1
    return u


@benchmark(
    lambda random, n: tuple(random.random((n(60), n(400), n(400))) + k for k in (0, 3, 0, 0))
)
def tridiagonal(below, middle, above, right):
    c, d = np.empty_like(right), np.empty_like(right)
    c[0] = above[0] / middle[0]
    d[0] = right[0] / middle[0]
    for k in range(1, len(right)):
        scale = 1 / (middle[k] - below[k] * c[k - 1])
        c[k] = above[k] * scale
        d[k] = (right[k] - below[k] * d[k - 1]) * scale
    for k in range(len(right) - 2, -1, -1):
        d[k] = d[k] - c[k] * d[k + 1]
    return d


@benchmark(lambda random, n: tuple(random.random(n(2000)) for _ in "xyzm"))
def forces(x, y, z, mass):
    dx = x[None, :] - x[:, None]
    dy = y[None, :] - y[:, None]
    dz = z[None, :] - z[:, None]
    r2 = dx**2 + dy**2 + dz**2 + 0.01
    pull = mass / (r2 * np.sqrt(r2))
    return np.stack(((dx * pull).sum(axis=1), (dy * pull).sum(axis=1), (dz * pull).sum(axis=1)))


@benchmark(lambda random, n: (random.random((n(100_000), 8)), random.random((16, 8))))
def nearest_centre(points, centres):
    distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
    return np.argmin(distances, axis=1)


@benchmark(lambda random, n: (random.random((n(4096), n(1024)), np.float32),))
def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


@benchmark(lambda random, n: (random.random((n(4096), n(1024)), np.float32),))
def standardize(x):
    return (x - x.mean(axis=1, keepdims=True)) / (x.std(axis=1, keepdims=True) + 1e-5)


@benchmark(lambda random, n: (np.linspace(-2, 0.6, n(700)), np.linspace(-1.2, 1.2, n(600))))
def mandelbrot(x, y):
    c = x[None, :] + 1j * y[:, None]
    z = np.zeros_like(c)
    count = np.zeros(c.shape, np.int64)
    for _ in range(60):
        inside = z.real**2 + z.imag**2 < 4
        z = np.where(inside, z * z + c, z)
        count += inside
    return count


@benchmark(lambda random, n: tuple(random.random(n(2_000_000)) for _ in range(4)))
def haversine(lat1, lon1, lat2, lon2):
    a = (
        np.sin((lat2 - lat1) / 2) ** 2
        + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    )
    return 2 * np.arctan2(np.sqrt(a), np.sqrt(1 - a))


@benchmark(lambda random, n: (random.random((n(1500), n(1500))),))
def hillshade(height):
    dy = (height[2:, 1:-1] - height[:-2, 1:-1]) / 2
    dx = (height[1:-1, 2:] - height[1:-1, :-2]) / 2
    slope = np.arctan(np.sqrt(dx * dx + dy * dy))
    return 0.7 * np.cos(slope) + 0.7 * np.sin(slope) * np.cos(2.4 - np.arctan2(-dx, dy))


@benchmark(lambda random, n: (random.integers(0, 200, (n(3000), n(3000)), np.uint8),))
def equalize(image):
    counts = np.bincount(image.ravel(), minlength=256)
    table = (np.cumsum(counts) * 255 // image.size).astype(np.uint8)
    return table[image]


def arguments_for(function, scale=1.0):
    return ARGUMENTS[function](np.random.default_rng(0), lambda size: max(int(size * scale), 8))


FUNCTIONS = {function.__name__: function for function in ARGUMENTS}
