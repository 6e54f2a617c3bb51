"""Who may talk to the server, and how much they may send."""

import hashlib
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")
MAX_UPLOAD = 200 * 10**6  # bytes: above the largest RAW files
MAX_BODY = 10**6
_COOKIE_SECONDS = 400 * 24 * 3600  # the longest that browsers allow
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",  # another site may not even show a photo
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


def _same(offered: str | None, secret: str | None) -> bool:
    if offered is None or secret is None:
        return False
    return secrets.compare_digest(offered.encode(errors="replace"), secret.encode())


class Guard:
    """Every request needs the ``token``, which a link gives and a cookie keeps. A ``ticket`` does so once.

    With ``local``, only this machine's own names are served, which stops DNS rebinding.
    """

    def __init__(self, app: ASGIApp, token: str | None, ticket: str | None = None, local: bool = True) -> None:
        self.app, self.token, self.ticket, self.local = app, token, ticket, local
        # A cookie is for every port of a host, so each index has its own.
        self.cookie = f"scenecov_{hashlib.sha256(str(token).encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")  # or an upgrade would mix old scripts with new ones
            await send(message)

        answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send_marked)

    def _answer(self, request: Request) -> Response | None:
        """The response to a request that must not reach the app."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            name = None
        if self.local and (name not in LOOPBACK or "@" in host):
            return _refusal(403, "This server answers only to 127.0.0.1 and localhost.")
        if origin is not None and origin.partition("://")[2] != host:
            return _refusal(403, "Requests from other sites are refused.")
        if self.token is not None and (answer := self._admit(request, self.token)):
            return answer
        if "transfer-encoding" in request.headers:
            return _refusal(411, "A request must state its length.")
        limit = MAX_UPLOAD if request.scope["path"] == "/api/example" else MAX_BODY
        if int(request.headers.get("content-length", 0)) > limit:
            return _refusal(413, f"That is more than the limit of {limit // 10**6} MB.")
        return None

    def _admit(self, request: Request, token: str) -> Response | None:
        """None for a request that has the cookie, and no token in its address."""
        offered, has_cookie = request.query_params.get("token"), _same(request.cookies.get(self.cookie), token)
        if offered is None and has_cookie:
            return None
        if _same(offered, self.ticket):
            self.ticket = None
        elif not _same(offered, token) and not has_cookie:
            advice = "Open the address with the token that scenecov serve printed. This browser then remembers it."
            return _refusal(401, advice) if request.scope["path"] != "/" else PlainTextResponse(advice, 401)
        search = request.url.remove_query_params("token").query  # out of the address, and so out of the history
        moved = RedirectResponse(f"/?{search}" if search else "/", 303)
        moved.set_cookie(self.cookie, token, max_age=_COOKIE_SECONDS, httponly=True, samesite="lax")
        return moved
