"""Each function under `numba.njit(parallel=True)`: as it is if Numba takes it, or else ported."""

import numba
import numpy as np
from numba import prange

from benchmarks.numpy_functions.functions import FUNCTIONS


def sharpen(photo):
    h, w, channels = photo.shape
    out = np.empty_like(photo)
    for y in prange(h):
        up, down = max(y - 1, 0), min(y + 1, h - 1)
        for x in range(w):
            left, right = max(x - 1, 0), min(x + 1, w - 1)
            for c in range(channels):
                around = np.float32(photo[up, x, c]) + photo[down, x, c]
                soft = (around + photo[y, left, c] + photo[y, right, c]) / np.float32(4)
                sharp = photo[y, x, c] + np.float32(1.5) * (photo[y, x, c] - soft)
                out[y, x, c] = min(max(sharp, 0), 255)
    return out


def saturate(photo):
    out, one = np.empty_like(photo), np.float32(1)
    for y in prange(photo.shape[0]):
        for x in range(photo.shape[1]):
            r, g = photo[y, x, 0] / np.float32(255), photo[y, x, 1] / np.float32(255)
            b = photo[y, x, 2] / np.float32(255)
            luma = np.float32(0.299) * r + np.float32(0.587) * g + np.float32(0.114) * b
            for c, value in enumerate((r, g, b)):
                vivid = luma + np.float32(1.4) * (value - luma)
                out[y, x, c] = np.sqrt(min(max(vivid, one - one), one)) * np.float32(255)
    return out


def nearest_centre(points, centres):
    out = np.empty(len(points), np.int64)
    for i in prange(len(points)):
        least = np.inf
        for j in range(len(centres)):
            distance = 0.0
            for k in range(points.shape[1]):
                distance += (points[i, k] - centres[j, k]) ** 2
            if distance < least:
                least, out[i] = distance, j
    return out


def mandelbrot(x, y):
    count = np.zeros((len(y), len(x)), np.int64)
    for i in prange(len(y)):
        for j in range(len(x)):
            z, steps = 0j, 0
            while steps < 60 and z.real**2 + z.imag**2 < 4:
                z, steps = z * z + complex(x[j], y[i]), steps + 1
            count[i, j] = steps
    return count


def gray_scott(u, v):
    h, w = u.shape
    for _ in range(100):
        new_u, new_v = np.empty_like(u), np.empty_like(v)
        for y in prange(h):
            up, down = np.int64(y) - 1, (np.int64(y) + 1) % h
            for x in range(w):
                right = x + 1 if x + 1 < w else 0
                a, b = u[y, x], v[y, x]
                around_u = u[up, x] + u[down, x] + u[y, x - 1] + u[y, right] - 4 * a
                around_v = v[up, x] + v[down, x] + v[y, x - 1] + v[y, right] - 4 * b
                new_u[y, x] = a + 0.16 * around_u - a * b * b + 0.035 * (1 - a)
                new_v[y, x] = b + 0.08 * around_v + a * b * b - 0.095 * b
        u, v = new_u, new_v
    return u + v


def life(board):
    h, w = board.shape
    for _ in range(100):
        new = np.empty_like(board)
        for y in prange(h):
            rows = np.empty(w + 2, np.uint8)
            up, here, down = board[np.int64(y) - 1], board[y], board[(np.int64(y) + 1) % h]
            for x in range(w):
                rows[x + 1] = up[x] + here[x] + down[x]
            rows[0], rows[-1] = rows[-2], rows[1]
            for x in range(w):
                count = np.uint8(rows[x] + rows[x + 1] + rows[x + 2] - here[x])
                new[y, x] = (count == 3) | ((here[x] == 1) & (count == 2))
        board = new
    return board


def heat_3d(u):
    for _ in range(100):
        c = u[1:-1, 1:-1, 1:-1]
        new = c + 0.1 * (
            (u[2:, 1:-1, 1:-1] - 2 * c + u[:-2, 1:-1, 1:-1])
            + (u[1:-1, 2:, 1:-1] - 2 * c + u[1:-1, :-2, 1:-1])
            + (u[1:-1, 1:-1, 2:] - 2 * c + u[1:-1, 1:-1, :-2])
        )
        for z in prange(len(new)):
            for y in range(new.shape[1]):
                for x in range(new.shape[2]):
                    u[z + 1, y + 1, x + 1] = new[z, y, x]
        u[0] = u[1]
        u[-1] = 1.0
    return u


def softmax(x):
    out = np.empty_like(x)
    for row in prange(len(x)):
        e = np.exp(x[row] - x[row].max())
        out[row] = e / e.sum()
    return out


def standardize(x):
    out = np.empty_like(x)
    for row in prange(len(x)):
        out[row] = (x[row] - np.float32(x[row].mean())) / np.float32(x[row].std() + 1e-5)
    return out


def equalize(image):
    table = (np.cumsum(np.bincount(image.ravel(), None, 256)) * 255 // image.size).astype(np.uint8)
    out = np.empty_like(image)
    for y in prange(image.shape[0]):
        for x in range(image.shape[1]):
            out[y, x] = table[image[y, x]]
    return out


def forces(x, y, z, mass):
    out = np.empty((3, len(x)))
    for i in prange(len(x)):
        fx = fy = fz = 0.0
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r2 = dx**2 + dy**2 + dz**2 + 0.01
            pull = mass[j] / (r2 * np.sqrt(r2))
            fx, fy, fz = fx + dx * pull, fy + dy * pull, fz + dz * pull
        out[0, i], out[1, i], out[2, i] = fx, fy, fz
    return out


def compiled(name):
    return numba.njit(parallel=True)(globals().get(name) or FUNCTIONS[name])
