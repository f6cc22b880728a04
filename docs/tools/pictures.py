"""Draws the guides' pictures again, by running their examples: python docs/tools/pictures.py"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1]

for page in [Path(each).resolve() for each in sys.argv[1:]] or sorted(DOCS.glob("guides/*.md")):
    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
        plt.close("all")
        for name in re.findall(r"\]\(\.\./images/guides/(.*?)\)", text):
            shutil.copy(name, DOCS / "images/guides")
        os.chdir(DOCS)
