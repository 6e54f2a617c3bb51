"""A stand-in for the Hugging Face hub, on this machine."""

import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

import huggingface_hub.constants


@contextmanager
def local_hub(handler, cache, monkeypatch):
    """A server that gets all of the hub client's requests. Its ``asked`` starts empty."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.asked = []
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_ETAG_TIMEOUT": huggingface_hub.constants.DEFAULT_ETAG_TIMEOUT,  # whatever the environment says
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        assert huggingface_hub.hf_hub_url("a/b", "c").startswith(address), "requests would leave this machine"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
