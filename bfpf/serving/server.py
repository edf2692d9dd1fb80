"""`bfpf serve`."""

import ipaddress
import os
import socket
from collections.abc import Sequence
from importlib.util import find_spec

from ..data.options import Source
from ..inference.classifier import Classifier
from ..inference.loading import load
from ..inference.tagger import Tagger
from ..messages import InputError, log, silenced
from ..storage.folders import Name

KEY_VARIABLE = "BFPF_API_KEY"


def serve(
    model: Name,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    base: Name | None = None,
    rules: Source | None = None,
    allow_origin: str | Sequence[str] | None = None,
) -> None:
    """Serves a model over HTTP until the process is stopped. If `BFPF_API_KEY` is set, requests need that key.

    Args:
        model: A classifier, a tagger or an export: its folder, or its name on the Hub.
        port: The port to listen on. With 0, the system picks a free one.
        host: The address to listen on. The default accepts connections from this machine alone.
        base: An adapter's backbone, if it has moved.
        rules: A table of rules that win over the model.
        allow_origin: The sites, such as `https://example.com`, whose pages may call the server.
    """
    require_extra()
    from .app import create_app
    from .web import run

    with bound(host, port) as listener:
        predictor = load(model, base=base, rules=rules)
        if not isinstance(predictor, Classifier | Tagger):
            raise InputError(f"{model}: only classifiers and taggers are served. Train one from it with --base.")
        key, (address, port, *_) = os.environ.get(KEY_VARIABLE, "").strip(), listener.getsockname()
        if not key and not ipaddress.ip_address(address).is_loopback:
            log.warning(f"Anyone who can reach {address} can use the model. Set {KEY_VARIABLE} to require a key.")
        app = create_app(predictor, key, [allow_origin] if isinstance(allow_origin, str) else allow_origin or ())
        listener.listen(2048)
        log.info(f"Serving {model} at http://{f'[{address}]' if ':' in address else address}:{port}")
        with silenced():  # Otherwise each long text would log that it was cut.
            run(app, listener)


def require_extra() -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("Serving needs the `serve` extra. Run: pip install fastapi uvicorn")


def bound(host: str, port: int) -> socket.socket:
    """Binding before the model loads reports a port that is in use at once."""
    if not 0 <= port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, not {port}.")
    try:
        # asyncio turns off Nagle's algorithm only on a socket that names its protocol.
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from error
    return listener
