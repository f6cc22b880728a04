"""A Griffe extension for the docstrings that `documented` completes at import."""

from typing import Any

import griffe


class Settings(griffe.Extension):
    def on_instance(self, *, obj: Any, **_: Any) -> None:
        decorators = getattr(obj, "decorators", None) or ()
        if any(str(each.value).startswith("documented(") for each in decorators):
            text = griffe.dynamic_import(obj.path).__doc__
            obj.docstring = griffe.Docstring(
                text,
                parent=obj,
                parser=obj.docstring.parser,
                parser_options=obj.docstring.parser_options,
            )
