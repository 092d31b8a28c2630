"""Reading the pages that the tests write."""

import html
import re
from pathlib import Path


def visible_text(page):
    text = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.DOTALL)
    return html.unescape(re.sub(r"<[^>]+>", "", text)).replace("−", "-")


def read(path):
    return Path(path).read_text(encoding="utf-8")


def flags_in(page):
    text = visible_text(re.sub(r'<p class="command">.*?</p>', "", page, flags=re.DOTALL))
    return re.findall(r".{0,60}(?<![\w-])--[a-z][a-z-]+", text)


def reproducing_lines(path):
    return [
        html.unescape(line) for line in re.findall(r"Reproduce: <code>(.*?)</code>", read(path))
    ]
