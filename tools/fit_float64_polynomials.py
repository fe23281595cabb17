"""Fits the float64 polynomials of csrc/ir/math_*.c, and prints them as C with their worst errors.

Their ideal values need more bits than NumPy has. Least squares at Chebyshev's points comes within
a small factor of the best fit.
"""

from collections.abc import Callable
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

mp.prec = 300
# Given a point x: the polynomial's argument, its ideal value, and what a unit of error there costs.
Problem = Callable[[Any], tuple[Any, Any, Any]]


def fit(name: str, count: int, low: float, high: float, problem: Problem) -> None:
    """Rounds one coefficient at a time to float64, so that the later ones make up for it."""
    shares = [(1 - mp.cospi((i + 0.5) / (4 * count))) / 2 for i in range(4 * count)]
    points = [problem(low + (high - low) * share) for share in shares]
    basis = mp.matrix([[x**power * cost for power in range(count)] for x, _, cost in points])
    left = mp.matrix([ideal * cost for _, ideal, cost in points])
    normal, coefficients = basis.T * basis, []
    for power in range(count):
        best = mp.lu_solve(normal[power:, power:], basis[:, power:].T * left)
        coefficients.append(float(best[0]))
        left -= basis[:, power] * coefficients[-1]
    listed, worst = ", ".join(map(repr, coefficients)), float(max(map(abs, left)))
    print(f"static const double {name}[] = {{{listed}}}; // {worst:.1e}")


def odd(function: Callable[[Any], Any]) -> Problem:
    """function(x) = x + x^3 P(x^2)."""
    return lambda x: (x * x, (function(x) - x) / x**3, x**3 / function(x))


def exp(x: Any) -> tuple[Any, Any, Any]:
    """e^x = 1 + x + x^2 P(x). The error counts against e^x - 1, which tanh needs."""
    return x, (mp.expm1(x) - x) / x**2, x**2 / abs(mp.expm1(x))


def log(x: Any) -> tuple[Any, Any, Any]:
    """log((1 + x) / (1 - x)) = 2x + x^3 P(x^2)."""
    return x * x, 2 * (mp.atanh(x) - x) / x**3, x**3 / (2 * mp.atanh(x))


def precise_log(x: Any) -> tuple[Any, Any, Any]:
    """log((1 + x) / (1 - x)) = 2x + 2x^3 / 3 + x^5 P(x^2)."""
    return x * x, 2 * (mp.atanh(x) - x - x**3 / 3) / x**5, x**5 / (2 * mp.atanh(x))


def cos(x: Any) -> tuple[Any, Any, Any]:
    """cos(x) = 1 - x^2 / 2 + x^4 P(x^2)."""
    return x * x, (mp.cos(x) - 1 + x * x / 2) / x**4, x**4 / mp.cos(x)


def main() -> None:
    """Prints every table."""
    fit("exp_terms64", 10, -0.3467, 0.3467, exp)
    fit("log_terms64", 7, 0, 0.17158, log)
    fit("precise_log_terms64", 7, 0, 0.17158, precise_log)
    fit("sinh_terms64", 7, 0, 1, odd(mp.sinh))
    fit("erf_terms64", 12, 0, 0.875, lambda x: (x * x, mp.erf(x) / x - 1, x / mp.erf(x)))
    fit("erfc_terms64", 17, 0.875, 6, lambda x: (x, mp.log(mp.erfc(x)) / x, x * mp.erfc(x)))
    fit("sin_terms64", 6, 0, 0.7854, odd(mp.sin))
    fit("cos_terms64", 6, 0, 0.7854, cos)
    fit("asin_terms64", 12, 0, 0.5, odd(mp.asin))
    fit("atan_terms64", 20, 0, 1, odd(mp.atan))


if __name__ == "__main__":
    main()
