"""The address that goes into links and QR codes. It never comes from a request's headers."""

import ipaddress
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from atlaspress.atlas.errors import InputError

_URL = re.compile(
    r"https?://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w~-][\w.~-]*)*", re.I | re.A
)
# Bridges for containers and virtual machines, and tunnels: no phone is on these.
_VIRTUAL = re.compile(
    r"docker|veth|br-|bridge|virbr|vmnet|vbox|lx[cd]|cni|podman|u?tun|tap|wg|ppp|zt|tailscale"
    r"|.*(virtual|vmware|vpn)",
    re.I,
)
_VIRTUALBOX = "192.168.56.1"  # Windows calls its adapter plain "Ethernet 2"


@dataclass(frozen=True)
class Address:
    """Where visitors find the gallery, with no slash at the end."""

    url: str

    @classmethod
    def parse(cls, text: str) -> Self:
        url = text.strip().rstrip("/")
        with suppress(ValueError):
            parts = urlsplit(url)
            if _URL.fullmatch(url) and parts.port != 0:
                return cls(f"{parts.scheme}://{parts.netloc.lower()}{parts.path}")
        raise InputError(
            f"'{text}' is not a public address. Write it as https://atlas.example.org or "
            "https://example.org/atlas, with no query, password or spaces."
        )

    @classmethod
    def of_listener(cls, host: str, port: int) -> Self:
        """The address of a server that listens on the numeric address `host`."""
        if ipaddress.ip_address(host).is_unspecified:
            host = lan_address() or "127.0.0.1"
        return cls(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")

    @property
    def prefix(self) -> str:
        return urlsplit(self.url).path

    @property
    def origin(self) -> str:
        return self.url.removesuffix(self.prefix)

    @property
    def reaches_phones(self) -> bool:
        """False where the address means "this machine" to whoever follows it."""
        host = urlsplit(self.url).hostname or ""
        try:
            return not ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host.rpartition(".")[2] != "localhost"

    @property
    def is_local_network(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return not ipaddress.ip_address(host).is_global
        except ValueError:
            return host.endswith(".local") or "." not in host

    def link(self, link_id: str) -> str:
        return f"{self.url}/s/{link_id}"


def lan_address() -> str | None:
    """This machine's likeliest address on the local network. Nothing is sent to find it."""
    import psutil

    running = {name for name, status in psutil.net_if_stats().items() if status.isup}
    candidates = [
        (
            bool(_VIRTUAL.match(name)) or entry.address == _VIRTUALBOX,
            ipaddress.IPv4Address(entry.address),
        )
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in running and entry.family == socket.AF_INET
    ]
    ranked = sorted(
        # Home and classroom routers hand out 192.168; a campus may hand out public addresses.
        (virtual, not str(address).startswith("192.168."), not address.is_private, address)
        for virtual, address in candidates
        if not (address.is_loopback or address.is_link_local)
    )
    return str(ranked[0][-1]) if ranked else None
