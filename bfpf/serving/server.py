"""`bfpf serve`."""

import ipaddress
import os
import socket
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Unpack

from ..data.examples import Example
from ..data.texts import USUAL_TEXTS
from ..messages import InputError, log
from ..options import Ruling, with_options
from ..storage.folders import Name
from ..tasks.loading import load_model

KEY_VARIABLE = "BFPF_API_KEY"


@with_options
def serve(
    model: Name,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    ask_teacher: float = 0.0,
    allow_origin: str | Sequence[str] | None = None,
    allow_host: str | Sequence[str] | None = None,
    no_key: bool = False,
    **options: Unpack[Ruling],
) -> None:
    """Serves a model over HTTP until the process is stopped. If `BFPF_API_KEY` is set, requests need that key.

    Args:
        model: A classifier, a tagger or an export: its folder, or its name on the Hub.
        port: The port to listen on. With 0, the system picks a free one.
        host: The address to listen on. The default accepts connections from this machine alone.
        ask_teacher: The teacher answers the texts on which the student's margin is as low as on this share of the pool.
        allow_origin: The sites, such as `https://example.com`, whose pages may call the server.
        allow_host: The names, such as a proxy's, under which it is reached, besides `localhost` and IP addresses.
        no_key: Listen beyond this machine with no key, so that anyone who can reach it can use the model.
    """
    require_extra()
    from .app import create_app
    from .web import run

    with bound(host, port) as listener:
        key, (address, port, *_) = os.environ.get(KEY_VARIABLE, "").strip(), listener.getsockname()
        is_local = ipaddress.ip_address(address).is_loopback
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} must be ASCII letters, digits and marks, or no browser could send it.")
        if not (key or is_local or no_key):
            raise InputError(
                f"Anyone who can reach {address} could use the model. Set {KEY_VARIABLE}, or pass --no-key."
            )
        predictor = load_model(model, "are served", options["base"], options["rules"])
        if ask_teacher:  # It is opened now, so that no request waits for that.
            predictor.require_teacher(ask_teacher).label(
                [Example(USUAL_TEXTS[0], USUAL_TEXTS[1] if predictor.needs_pair else None)]
            )
        # A server that others reach has names that it cannot know, and its key keeps out whoever misuses one.
        hosts = None if key and not (is_local or allow_host) else [host, *_several(allow_host)]
        app = create_app(predictor, key, _several(allow_origin), hosts, ask_teacher)
        listener.listen(2048)
        log.info(f"Serving {model} at http://{f'[{address}]' if ':' in address else address}:{port}")
        run(app, listener)


def _several(names: str | Sequence[str] | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or ()


def require_extra() -> None:
    if not all(map(find_spec, ("fastapi", "httptools", "uvicorn"))):
        raise InputError("Serving needs the `serve` extra. Run: pip install fastapi httptools uvicorn")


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
