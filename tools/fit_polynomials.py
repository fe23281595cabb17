"""Fits the polynomials of csrc/ir/math_*.c, and prints them as C with their worst errors."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# Given points x: the polynomial's argument, its ideal value, and what a unit of error there costs.
Problem = Callable[[Array], tuple[Array, Array, Array]]

LN2 = math.log(2)
erf = np.vectorize(math.erf)
erfc = np.vectorize(math.erfc)


def minimax(basis: Array, ideal: Array) -> Array:
    """Lawson's iteration: least squares, reweighted towards the worst points."""
    weights = np.ones_like(ideal)
    for _ in range(300):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], ideal * root, rcond=None)[0]
        weights *= np.abs(basis @ solution - ideal)
        weights /= weights.sum()
    return solution.astype(np.float64)


def fit(name: str, count: int, low: float, high: float, problem: Problem) -> None:
    """Rounds one coefficient at a time to float32, so that the later ones make up for it."""
    argument, ideal, cost = problem(np.linspace(low, high, 1000))
    basis = np.vander(argument, count, increasing=True) * cost[:, None]
    left = ideal * cost
    coefficients = []
    for power in range(count):
        coefficients.append(np.float32(minimax(basis[:, power:], left)[0]))
        left = left - basis[:, power] * float(coefficients[-1])
    listed = ", ".join(f"{coefficient!s}F" for coefficient in coefficients)
    print(f"static const float {name}[] = {{{listed}}}; // {np.abs(left).max():.1e}")


def odd(function: Callable[[Array], Array]) -> Problem:
    """function(x) = x + x^3 P(x^2)."""
    return lambda x: (x * x, (function(x) - x) / x**3, x**3 / function(x))


def exp(x: Array) -> tuple[Array, Array, Array]:
    """e^x = 1 + x + x^2 P(x)."""
    return x, (np.expm1(x) - x) / x**2, x**2 / np.exp(x)


def exp2(x: Array) -> tuple[Array, Array, Array]:
    """2^x = 1 + x ln 2 + x^2 P(x)."""
    return x, (np.expm1(x * LN2) - x * LN2) / x**2, x**2 / np.exp2(x)


def rough_exp2(x: Array) -> tuple[Array, Array, Array]:
    """2^(x + 1) = 2 + x P(x)."""
    return x, 2 * np.expm1(x * LN2) / x, x / np.exp2(x + 1)


def log(x: Array) -> tuple[Array, Array, Array]:
    """log(1 + x) = x + x^2 P(x)."""
    return x, (np.log1p(x) - x) / x**2, x**2 / np.log1p(x)


def log2(x: Array) -> tuple[Array, Array, Array]:
    """log2((1 + x) / (1 - x)) = 2x / ln 2 + x^3 P(x^2)."""
    return x * x, 2 / LN2 * (np.arctanh(x) - x) / x**3, x**3 / (2 / LN2 * np.arctanh(x))


def main() -> None:
    """Prints every table."""
    fit("exp_terms", 5, -0.3467, 0.3467, exp)
    fit("exp2_terms", 6, -0.5001, 0.5001, exp2)
    fit("rough_exp2_terms", 5, -0.5001, 0.5001, rough_exp2)
    fit("log_terms", 8, 0.5**0.5 - 1, 2**0.5 - 1, log)
    fit("rough_log_terms", 7, 0.5**0.5 - 1, 2**0.5 - 1, log)
    fit("log2_terms", 4, 1e-3, 0.17158, log2)
    fit("sinh_terms", 3, 1e-3, 1, odd(np.sinh))
    fit("erf_terms", 6, 1e-3, 0.875, lambda x: (x * x, erf(x) / x - 1, x / erf(x)))
    fit("erfc_terms", 6, 0.875, 4, lambda x: (x, np.log2(erfc(x)) / x, x * erfc(x) * LN2))
    fit("sin_terms", 4, 1e-3, 1.576, odd(np.sin))
    fit("tan_terms", 6, 1e-3, 0.79, odd(np.tan))
    fit("asin_terms", 5, 1e-3, 0.5, odd(np.arcsin))
    fit("atan_terms", 8, 1e-3, 1, odd(np.arctan))


if __name__ == "__main__":
    main()
