"""Running the server."""

import errno
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from atlaspress.atlas.errors import AtlaspressError, InputError
from atlaspress.server.addresses import Address, lan_address
from atlaspress.server.catalogue import Catalogue
from atlaspress.server.keys import Keys
from atlaspress.server.state import State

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
    place = State.locate(state, database)
    with place.open(create=True) as engine:
        keys = Keys(engine)
        token = None if keys.of_kind("author") else place.renew_token(keys)
    place.remember(address)

    lines = [f"Serving at {address.url}/"]
    for manifest in (atlas.manifest for atlas in shown):
        note = " (private)" if manifest.private else ""
        lines.append(f"  {manifest.title}{note}: {address.url}/v/{manifest.id}/")
    application = {
        "atlases": [str(atlas.path) for atlas in shown],
        "url": address.url,
        "database_url": place.database_url,
        "proxies": proxies,
    }
    count = workers or min(os.cpu_count() or 1, _MOST_WORKERS)
    settings = {"host": host, "port": port, "workers": count, "application": application}
    _run(settings, lambda: say("\n".join([*lines, *_advice(address, place, token)])))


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


def _advice(address: Address, state: State, new_token: str | None) -> list[str]:
    # Only a new token is shown, because this window may be on a projector or in a log.
    token = f"this token: {new_token}" if new_token else "the token that 'atlaspress token' prints"
    return [
        f"To author, sign in at {address.url}/author/ with {token}",
        f"Links, tours and the token are kept in {state.folder}",
        *(
            []
            if address.reaches_phones
            else ["Only this machine can connect. For phones, add --lan."]
        ),
        "Press Ctrl-C to stop.",
    ]


def _run(settings: dict[str, Any], announce: Callable[[], object]) -> None:
    command = [sys.executable, "-P", "-m", "atlaspress.server.workers"]
    # The workers do no linear algebra to speak of, and a pool of threads slows their start.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    # Leaving this block closes the process's input, which tells it to stop, and waits for it.
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        assert process.stdin
        with suppress(KeyboardInterrupt):
            process.stdin.write(f"{json.dumps(settings)}\n".encode())
            process.stdin.flush()
            while process.poll() is None and not _listening(settings["host"], settings["port"]):
                time.sleep(0.02)
            if process.poll() is None:
                announce()
            if process.wait():
                raise AtlaspressError("The server stopped by itself. The cause is shown above.")


def _listening(host: str, port: int) -> bool:
    own = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    try:
        socket.create_connection((own, port), timeout=1).close()
    except OSError:
        return False
    return True
