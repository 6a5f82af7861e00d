"""One HTML file that holds a report's data, styles and code, and may load nothing else."""

import base64
import hashlib
import html
import re
from functools import cache
from pathlib import Path

from pydantic_core import to_json

from osdre.schemas.verdicts import Verdict
from osdre.snapshots.brief import Json

STATIC = Path(__file__).parent / "static"
_UPLOT = "vendor/uplot-1.6.32"
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./([\w-]+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|function|class) (\w+))", re.MULTILINE)

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title} · osdre</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<main class="report">
<header class="verdict {tone}"><p>osdre · {title}{subject}</p><h1>{headline}</h1>{rest}</header>
<noscript><p class="card">The rest of this report needs JavaScript.</p></noscript>
</main>
<script id="data" type="application/json">{data}</script>
<script>{script}</script>
</body>
</html>
"""


def document(title: str, subject: str, verdict: Verdict, data: Json) -> str:
    rest = [f'<p class="finding">{html.escape(each)}</p>' for each in verdict.findings[1:]]
    if verdict.detail:
        rest.append(f'<p class="detail">{html.escape(verdict.detail)}</p>')
    style, script = _assets()
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)}; base-uri 'none'; form-action 'none'"
    )
    return _PAGE.format(
        policy=policy,
        title=title,
        tone=verdict.tone,
        subject=f" · {html.escape(subject)}" if subject else "",
        headline=html.escape(verdict.headline),
        rest="".join(rest),
        style=style,
        # With no "<" in it, no text of the user's can end its element.
        data=to_json(data, inf_nan_mode="null").decode().replace("<", "\\u003c"),
        script=script,
    )


def framed(page: str) -> str:
    """For a notebook, whose own styles and scripts it must neither meet nor reach."""
    return (
        f'<iframe title="osdre report" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
        'style="width: 100%; height: 720px; border: 0; resize: vertical"></iframe>'
    )


@cache
def _assets() -> tuple[str, str]:
    styles = f"{_UPLOT}/uPlot.min.css", "page.css", "charts.css"
    modules = "".join(_with_imports("report", {}).values())
    script = f"{_text(f'{_UPLOT}/uPlot.iife.min.js')}\n{{const modules = {{}};\n{modules}}}"
    return "".join(map(_text, styles)), script


def _with_imports(name: str, done: dict[str, str]) -> dict[str, str]:
    """Each module as a function, after those that it imports. Inline code cannot use `import`."""
    source = _text(f"{name}.js")
    for _, other in _IMPORT.findall(source):
        if other not in done:
            _with_imports(other, done)
    body = _EXPORT.sub("", _IMPORT.sub(r'const \1 = modules["\2"];', source))
    exports = ", ".join(_EXPORT.findall(source))
    done[name] = f'modules["{name}"] = (() => {{"use strict";\n{body}return {{{exports}}};}})();\n'
    return done


def _text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
