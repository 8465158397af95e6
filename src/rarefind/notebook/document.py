"""The page as one HTML document, for a frame that has no server to load its files from."""

import base64
import json
import re
import secrets
from pathlib import Path

from rarefind import report, web

STATIC = Path(web.__file__).with_name("static")
ELSEWHERE = {"theme.css": Path(report.__file__).parent, "channel.js": Path(__file__).parent}
POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)


def page_document() -> str:
    """The stylesheets and the icon go inline, and an import map holds the modules, so no bundler is needed."""
    nonce = secrets.token_hex()
    imports = {f"rarefind/{path.name}": _module_address(path.name) for path in STATIC.glob("*.js")}
    policy = f'<meta http-equiv="Content-Security-Policy" content="{POLICY.format(nonce=nonce)}">'
    scripts = (
        f'<script type="importmap" nonce="{nonce}">{json.dumps({"imports": imports})}</script>'
        f'<script type="module" nonce="{nonce}">import "rarefind/main.js";</script>'
    )

    def inline_style(link: re.Match[str]) -> str:
        return f'<style nonce="{nonce}">{_read(link[1])}</style>'

    html = _read("index.html").replace("<head>", f"<head>{policy}")
    html = re.sub(r'<link rel="stylesheet" href="(.+?)">', inline_style, html)
    html = html.replace('"icon.svg"', f'"{_data_address("image/svg+xml", _read("icon.svg"))}"')
    return html.replace('<script type="module" src="main.js"></script>', scripts)


def _read(name: str) -> str:
    return (ELSEWHERE.get(name, STATIC) / name).read_text(encoding="utf-8")


def _module_address(name: str) -> str:
    """A module at a data: address has no folder, so its relative imports become names in the import map."""
    return _data_address("text/javascript", _read(name).replace(' from "./', ' from "rarefind/'))


def _data_address(media_type: str, text: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"
