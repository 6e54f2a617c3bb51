"""Putting the app together, and running it."""

import mimetypes
import os
import socket
import sys
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from scenecov.errors import InputError
from scenecov.library import Library
from scenecov.terminal import printable, say
from scenecov.web import index_routes, photo_routes, search_routes, teach_routes
from scenecov.web.guard import LOOPBACK, Guard
from scenecov.web.jobs import Jobs
from scenecov.web.tokens import lasting_token, new_token

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def create_app(library: Library, token: str | None = None, ticket: str | None = None, local: bool = True) -> FastAPI:
    """The arguments are the :class:`Guard`'s."""
    for suffix, kind in _TYPES.items():  # Windows' registry may say otherwise, and a browser then refuses the scripts
        mimetypes.add_type(kind, suffix)
    app, jobs = FastAPI(openapi_url=None), Jobs()
    # Decoding and scanning take memory in each thread that does them, so a few threads do all of it.
    workers = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
    for routes in (
        index_routes.router(library, jobs),
        search_routes.router(library, workers),
        photo_routes.router(library, workers),
        teach_routes.lesson_router(library, jobs),
        teach_routes.work_router(library),
    ):
        app.include_router(routes, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard, token=token, ticket=ticket, local=local)

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    @app.exception_handler(MemoryError)
    def refuse(request: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"error": printable(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return JSONResponse({"error": printable(f"{first['loc'][-1]}: {first['msg']}")}, 400)

    return app


def serve(library: Library, host: str = "127.0.0.1", port: int = 8765, browser: bool = False) -> None:
    """Serve until interrupted. Visitors need the token in the printed link."""
    library.store.models.current()  # an index that cannot be opened is told here, and not on the page
    local = host in LOOPBACK
    token = lasting_token(library.folder) if local else new_token()  # one that crosses a network is not used again
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port."
        ) from error
    address = f"http://{_host_name(host)}:{listener.getsockname()[1]}/"
    print(f"{address}?token={token}", flush=True)
    say("Ctrl-C stops the server.")
    if not local:
        say("The connection is not encrypted: use it on a network that you trust.")
    ticket = None
    if browser and sys.stdout.isatty():
        ticket = new_token()  # every account can see a browser's command line, so the token itself stays out of it
        threading.Thread(target=webbrowser.open, args=(f"{address}?token={ticket}",), daemon=True).start()
    app = create_app(library, token, ticket, local)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])


def _host_name(host: str) -> str:
    if host in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host
