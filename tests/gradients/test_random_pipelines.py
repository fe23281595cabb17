"""For random chains of stages, the gradient predicts the change along a random direction."""

import random

import numpy as np
import pytest

import halide_c as hl

x, y = hl.vars("x y")
F64 = hl.Float(64)
BC = hl.BoundaryConditions
SIZE = 6


class Chain:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.image, self.param = hl.ImageParam(F64, 2, "image"), hl.Param(F64, "param")
        self.sources = [self.extended(self.image)]
        for _ in range(self.random.randint(1, 3)):
            self.add_func()

    def extended(self, source, *bounds):
        kinds = [BC.repeat_edge, BC.repeat_image, BC.mirror_image, BC.mirror_interior]
        return self.random.choice(kinds)(source, *bounds)

    def coordinate(self, variables):
        pick, offset = self.random.choice, self.random.randint(-2, 2)
        a, b = (pick(variables or [hl.Expr(1)]) for _ in range(2))
        forms = [a, a, a + offset, offset - a, 2 * a + offset, (a + offset) / 2, a + b, 3 * a + b]
        forms += [a % 3, hl.clamp(a - b, 0, 2), hl.clamp(a + offset, 1, 3), a / 3 + b, b - 2 * a]
        return pick(
            [*forms, hl.i32(a * 0.7), hl.Expr(offset), hl.min(a, 2), hl.select(a < 2, a, b)]
        )

    def read(self, variables):
        return self.random.choice(self.sources[-2:])[[self.coordinate(variables) for _ in "xy"]]

    def value(self, variables):
        a, b = self.read(variables), self.read(variables)
        return self.random.choice([a + 2 * b, hl.sin(a * b), a * self.param - hl.cos(b)])

    def add_update(self, f):
        pick = self.random.choice
        r = hl.RDom([(pick([-1, 0, 1]), pick([1, 2, 3])) for _ in range(pick([1, 2]))])
        pure = [v for v in (x, y) if self.random.random() < 0.6]
        kept = [any(v is each for each in pure) for v in (x, y)]
        if self.random.random() < 0.3:
            r.where(pick([*pure, r.x]) + r[len(r) - 1] != 1)

        def site(plain):
            return [
                v
                if is_kept
                else r[d % len(r)] + pick([-1, 0, 1])
                if plain
                else self.coordinate(list(r))
                for d, (v, is_kept) in enumerate(zip((x, y), kept, strict=True))
            ]

        value, kind = self.value([*pure, *r]) + r.x, pick(["add", "set", "fold", "scan"])
        place = site(plain=kind == "scan")
        if kind == "add":
            value += f[place]
        if kind in ("fold", "scan"):
            value = hl.sin(value * f[place if kind == "fold" else site(plain=False)])
        f[place] = value

    def add_func(self):
        f = hl.lambda_func(x, y, self.value([x, y]))
        for _ in range(self.random.choice([0, 1, 1, 2])):
            self.add_update(f.compute_root())
        self.sources.append(
            self.extended(f, [(0, 3), (-1, 4)]) if self.random.random() < 0.2 else f
        )


@pytest.mark.parametrize("seed", range(21))
def test_the_gradient_predicts_a_small_change(seed):
    chain, numbers, step = Chain(seed), np.random.default_rng(seed), 1e-6
    data, direction = numbers.normal(size=(2, SIZE, SIZE))
    weights, output = numbers.normal(size=(3, 4)), hl.lambda_func(x, y, chain.sources[-1][x, y])
    d = hl.propagate_adjoints(output, weights)
    try:
        gradients = d[chain.image], d[chain.param]
    except hl.HalideError as error:
        if "overwrite a point several times" not in str(error):
            raise
        pytest.skip("The chain has an update that cannot be differentiated.")

    def run(func, size, along):
        values = {chain.image: data + along * direction, chain.param: 0.7 + along}
        return np.array(func.realize(size, "host-reference", param_map=values))

    change = ((run(output, [4, 3], step) - run(output, [4, 3], -step)) * weights).sum() / (2 * step)
    predicted = (run(gradients[0], [SIZE, SIZE], 0) * direction).sum()
    predicted += run(gradients[1], [], 0) if gradients[1].defined() else 0
    assert predicted == pytest.approx(change, rel=1e-5, abs=1e-6)
