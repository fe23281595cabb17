"""The compilers that are compared, each with its choice of floating-point rules."""

import importlib
import warnings
from typing import NamedTuple


class Contender(NamedTuple):
    module: str
    feature: str | None = None

    def load(self):
        return importlib.import_module(self.module)

    def compile(self, define):
        """Defines a pipeline and returns its Callable, which may wait for a call to compile."""
        hl = self.load()
        target = hl.get_jit_target_from_environment()
        if self.feature:
            target = target.with_feature(getattr(hl.TargetFeature, self.feature))
        with warnings.catch_warnings():
            if self.module == "halide":  # It warns of each Python float that it rounds to float32.
                warnings.simplefilter("ignore", RuntimeWarning)
            parameters, output = define(hl, target)
        return output.compile_to_callable(parameters, target)


CONTENDERS = {
    "halide": Contender("halide"),
    "fast": Contender("halide_c", "FastMath"),
    "strict": Contender("halide", "StrictFloat"),
    "exact": Contender("halide_c"),
}
