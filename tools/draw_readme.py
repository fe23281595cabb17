"""Draws the README's picture from the README's own code. Run it from the repository's root."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

SIDE, GAP, CAPTION = 280, 8, 30


def main() -> None:
    names: dict[str, Any] = {"__name__": "readme"}
    exec(
        "".join(re.findall(r"^```python\n(.*?)^```", Path("README.md").read_text(), re.M | re.S)),
        names,
    )
    panels = {
        "Rachel Michetti's photograph": names["photo"],
        "A NumPy function": names["sharp"],
        "A filter": np.clip(255 - 8 * names["edges"], 0, 255).astype(np.uint8),
        "A Func": names["swirled"],
    }
    sheet = Image.new("RGB", (len(panels) * (SIDE + GAP) - GAP, SIDE + CAPTION), "white")
    for i, (caption, pixels) in enumerate(panels.items()):
        left = i * (SIDE + GAP)
        sheet.paste(Image.fromarray(pixels[:, 90:490]).resize((SIDE, SIDE)), (left, 0))
        middle = (left + SIDE / 2, SIDE + CAPTION / 2)
        ImageDraw.Draw(sheet).text(middle, caption, "black", anchor="mm", font_size=18)
    sheet.save("docs/pictures/three-ways.jpg", quality=88)


if __name__ == "__main__":
    main()
