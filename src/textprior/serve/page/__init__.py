"""The page at /. It is the same for every model: its script asks the routes for the rest."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from fastapi.responses import HTMLResponse


async def page() -> HTMLResponse:
    html, policy = _built()
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})


@cache
def _built() -> tuple[str, str]:
    """Return the page as one document, and a policy that lets it call this server alone."""
    html = files(__name__).joinpath("page.html").read_text("utf-8")
    policy = "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; "
    policy += "form-action 'none'; frame-ancestors 'none'"
    for tag, name in (("style", "page.css"), ("script", "page.js")):
        code = files(__name__).joinpath(name).read_text("utf-8")
        html = html.replace(f"<{tag}></{tag}>", f"<{tag}>{code}</{tag}>")
        digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
        policy += f"; {tag}-src 'sha256-{digest}'"
    return html, policy
