"""A Markdown extension that turns LaTeX into MathML, so the site needs no script or network."""

import html
import re

from latex2mathml.converter import convert
from markdown import Extension, Markdown
from markdown.postprocessors import Postprocessor

_EQUATION = re.compile(r'(?<=class="arithmatex">)\\([(\[])(.*?)\\[)\]](?=</)', re.DOTALL)


class _ToMathml(Postprocessor):
    def run(self, text: str) -> str:
        def mathml(found: re.Match[str]) -> str:
            display = "block" if found[1] == "[" else "inline"
            return convert(html.unescape(found[2]), display=display)

        return _EQUATION.sub(mathml, text)


class Equations(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.postprocessors.register(_ToMathml(md), "equations", 0)
