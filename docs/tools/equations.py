"""A MkDocs hook that turns LaTeX into MathML, so that the site needs no script or network."""

import html
import re
from typing import Any

from latex2mathml.converter import convert

_EQUATION = re.compile(r'(?<=class="arithmatex">)\\([(\[])(.*?)\\[)\]](?=</)', re.DOTALL)


def on_page_content(content: str, **_: Any) -> str:
    def mathml(found: re.Match[str]) -> str:
        display = "block" if found[1] == "[" else "inline"
        return convert(html.unescape(found[2]), display=display)

    return _EQUATION.sub(mathml, content)
