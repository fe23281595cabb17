"""The example that fits a filter's Params finds the ones that made its target."""

import re
import runpy
from pathlib import Path


def test_the_example_converges(capsys):
    runpy.run_path(
        str(Path(__file__).parents[2] / "examples" / "fit_filter.py"), run_name="__main__"
    )
    pairs = re.findall(r"= (\S+) \(really (\S+)\)", capsys.readouterr().out)
    assert len(pairs) == 4
    assert all(abs(float(found) - float(truth)) < 0.02 for found, truth in pairs)
