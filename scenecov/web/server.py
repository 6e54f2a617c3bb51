"""Putting the app together, and running it."""

import secrets
import socket
import sys
import threading
import webbrowser
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from scenecov.errors import InputError
from scenecov.library import Library
from scenecov.terminal import printable, say
from scenecov.web import search_routes, teach_routes
from scenecov.web.guard import LOOPBACK, Guard


def create_app(library: Library, token: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.include_router(search_routes.router(library), prefix="/api")
    app.include_router(teach_routes.router(library), prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard, token=token)

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    def refuse(request: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"error": printable(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return JSONResponse({"error": printable(f"{first['loc'][-1]}: {first['msg']}")}, 400)

    return app


def serve(library: Library, host: str = "127.0.0.1", port: int = 8765, browser: bool = False) -> None:
    """Serve until interrupted. On any address but this machine's own, visitors need the token in the printed link."""
    library.database.model()  # an index that cannot be opened is told here, and not on the page
    token = None if host in LOOPBACK else secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port."
        ) from error
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"http://{name}:{listener.getsockname()[1]}/" + (f"?token={token}" if token else "")
    print(address, flush=True)
    say(
        "Ctrl-C stops the server."
        + (" The connection is not encrypted: use it on a network that you trust." if token else "")
    )
    if browser and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    uvicorn.Server(uvicorn.Config(create_app(library, token), log_level="warning", ws="none")).run([listener])
