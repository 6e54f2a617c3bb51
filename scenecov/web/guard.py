"""Who may talk to the server, and how much they may send."""

import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")
MAX_UPLOAD = 200 * 10**6  # bytes: above the largest RAW files
MAX_BODY = 10**6
_COOKIE = "scenecov_token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",  # another site may not even show a photo
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


class Guard:
    """Without a ``token``, only this machine's own names are served, which stops DNS rebinding.

    With one, it is needed.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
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
        if self.token is None and (name not in LOOPBACK or "@" in host):
            return _refusal(403, "This server answers only to 127.0.0.1 and localhost.")
        if origin is not None and origin.partition("://")[2] != host:
            return _refusal(403, "Requests from other sites are refused.")
        if self.token is not None:
            if self._is_token(request.query_params.get("token")):
                moved = RedirectResponse("/", 303)  # out of the address, and so out of the history
                moved.set_cookie(_COOKIE, self.token, httponly=True, samesite="lax")
                return moved
            if not self._is_token(request.cookies.get(_COOKIE)):
                return _refusal(401, "Open the address with the token that scenecov serve printed.")
        if "transfer-encoding" in request.headers:
            return _refusal(411, "A request must state its length.")
        limit = MAX_UPLOAD if request.scope["path"] == "/api/example" else MAX_BODY
        if int(request.headers.get("content-length", 0)) > limit:
            return _refusal(413, f"That is more than the limit of {limit // 10**6} MB.")
        return None

    def _is_token(self, offered: str | None) -> bool:
        return offered is not None and secrets.compare_digest(
            offered.encode(errors="replace"), str(self.token).encode()
        )
