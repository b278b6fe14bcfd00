"""Running the server."""

import errno
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from atlaspress.atlas.errors import AtlaspressError, InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.server.addresses import Address, lan_address
from atlaspress.server.catalogue import Catalogue

_USUAL_PORTS = range(8000, 8020)
_MOST_WORKERS = 4
_OWN_PATHS = ("a", "api", "assets", "author", "data", "j", "live", "r", "s", "v")


def serve(
    atlases: Iterable[Path | str] | Path | str,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    lan: bool = False,
    public_url: str | None = None,
    state: Path | str | None = None,
    database: str | None = None,
    workers: int | None = None,
    proxies: int = 0,
    say: Callable[[str], object] = lambda line: print(line, flush=True),
) -> None:
    """Serve atlas folders until interrupted.

    Without a `port` it takes the first free one from 8000; with 0, any. `lan` listens on every
    interface and puts this machine's network address into links, unless `public_url` gives another.
    Links and keys are kept in the folder `state`, or in the PostgreSQL `database`. `proxies` is the
    number of reverse proxies whose X-Forwarded-For is believed. `say` gets the opening lines.
    """
    shown = Catalogue([atlases] if isinstance(atlases, str | Path) else atlases).atlases()
    public = _parse_public(public_url) if public_url else None
    if lan and not (public or lan_address()):
        raise InputError(
            "This machine is on no network, so --lan has no address. Connect it first."
        )
    ports = [port] if port is not None else _USUAL_PORTS[: 1 if public else None]
    host, port = _free_place("0.0.0.0" if lan and host == "127.0.0.1" else host, ports)
    address = public or Address.of_listener(host, port)
    settings = {
        "host": host,
        "port": port,
        "workers": workers or min(os.cpu_count() or 1, _MOST_WORKERS),
        "state": [state and str(state), database],
        "application": {
            "atlases": [str(atlas.path) for atlas in shown],
            "url": address.url,
            "proxies": proxies,
        },
    }
    with _workers(settings) as process:
        folder, token = _prepare_state(state, database, address)
        _send(process, "ready")
        while process.poll() is None and not _listening(host, port):
            time.sleep(0.02)
        if process.poll() is None:
            say("\n".join(_greeting(shown, address, folder, token)))
        if process.wait():
            raise AtlaspressError("The server stopped by itself. The cause is shown above.")


def _prepare_state(
    folder: Path | str | None, database: str | None, address: Address
) -> tuple[Path, str | None]:
    """Bring the database up to date. Gives the state folder, and the author token if it is new."""
    # Imported here, so that SQLAlchemy loads while the workers do.
    from atlaspress.server.keys import Keys
    from atlaspress.server.state import State

    state = State.locate(folder, database)
    with state.open(create=True) as engine:
        keys = Keys(engine)
        token = None if keys.of_kind("author") else state.renew_token(keys)
    state.remember(address)
    return state.folder, token


def _parse_public(url: str) -> Address:
    address = Address.parse(url)
    if (first := f"{address.prefix}/".split("/")[1]) in _OWN_PATHS:
        raise InputError(
            f"The public address {url} starts with /{first}, which the server uses itself. "
            "Choose another path, such as /atlas."
        )
    return address


def _free_place(host: str, ports: Iterable[int]) -> tuple[str, int]:
    """A numeric address and a port that nothing listens on.

    granian sets SO_REUSEPORT, so a second server would silently share the first one's visitors.
    """
    for port in ports:
        try:
            family, _, _, _, place = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
            with socket.create_server((str(place[0]), port), family=family) as probe:
                return probe.getsockname()[0], probe.getsockname()[1]
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(
                    f"Cannot listen on {host}, port {port}: {error.strerror}. Give --host an "
                    "address of this machine, and --port a number from 1024."
                ) from error
    raise InputError(
        f"Port {port} is in use. Stop the program that has it, or give another --port."
    )


def _greeting(
    atlases: Iterable[AtlasFolder], address: Address, state: Path, new_token: str | None
) -> Iterator[str]:
    yield f"Serving at {address.url}/"
    for manifest in (atlas.manifest for atlas in atlases):
        note = " (private)" if manifest.private else ""
        yield f"  {manifest.title}{note}: {address.url}/v/{manifest.id}/"
    # Only a new token is shown, because this window may be on a projector or in a log.
    token = f"this token: {new_token}" if new_token else "the token that 'atlaspress token' prints"
    yield f"To author, sign in at {address.url}/author/ with {token}"
    yield f"Links, tours and the token are kept in {state}"
    if not address.reaches_phones:
        yield "Only this machine can connect. For phones, add --lan."
    yield "Press Ctrl-C to stop."


@contextmanager
def _workers(settings: dict[str, Any]) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", "atlaspress.server.workers"]
    # The workers do no linear algebra to speak of, and a pool of threads slows their start.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    # Leaving this block closes the process's input, which tells it to stop, and waits for it.
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process,
        suppress(KeyboardInterrupt),
    ):
        _send(process, settings)
        yield process


def _send(process: subprocess.Popen[bytes], message: object) -> None:
    assert process.stdin
    process.stdin.write(f"{json.dumps(message)}\n".encode())
    process.stdin.flush()


def _listening(host: str, port: int) -> bool:
    own = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    try:
        socket.create_connection((own, port), timeout=1).close()
    except OSError:
        return False
    return True
