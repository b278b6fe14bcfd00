import socket
from types import SimpleNamespace

import psutil
import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.server.addresses import Address, lan_address
from atlaspress.server.serving import serve


@pytest.fixture
def interfaces(monkeypatch):
    def pretend(addresses, down=()):
        entries = {
            name: [SimpleNamespace(family=socket.AF_INET, address=address)]
            for name, address in addresses.items()
        }
        states = {name: SimpleNamespace(isup=name not in down) for name in addresses}
        monkeypatch.setattr(psutil, "net_if_addrs", lambda: entries)
        monkeypatch.setattr(psutil, "net_if_stats", lambda: states)
        monkeypatch.setattr(socket, "socket", None)  # the choice must need no connection

    return pretend


@pytest.mark.parametrize(
    ("addresses", "expected"),
    [
        ({"lo": "127.0.0.1", "docker0": "172.17.0.1", "wlp3s0": "10.4.2.9"}, "10.4.2.9"),
        ({"utun3": "10.8.0.2", "bridge100": "192.168.64.1", "en0": "172.20.10.2"}, "172.20.10.2"),
        ({"vEthernet (WSL)": "192.168.80.1", "Wi-Fi": "10.0.0.7"}, "10.0.0.7"),
        ({"Ethernet 2": "192.168.56.1", "Wi-Fi": "10.0.0.7"}, "10.0.0.7"),
        ({"eth0": "169.254.3.3", "eth1": "192.168.1.5"}, "192.168.1.5"),
        ({"unplugged": "192.168.1.5", "eth1": "10.0.0.3"}, "10.0.0.3"),
        ({"lo": "127.0.0.1"}, None),
    ],
)
def test_the_lan_address_is_the_one_that_a_phone_shares(interfaces, addresses, expected):
    interfaces(addresses, down=["unplugged"])
    assert lan_address() == expected


def test_a_server_on_every_interface_puts_its_lan_address_into_links(interfaces):
    interfaces({"wlan0": "192.168.1.5"})
    address = Address.of_listener("0.0.0.0", 8000)
    assert address.link("x") == "http://192.168.1.5:8000/s/x"
    assert address.reaches_phones


def test_lan_without_a_network_says_so(interfaces, built, state):
    interfaces({"lo": "127.0.0.1"})
    with pytest.raises(InputError, match="no network"):
        serve(built, lan=True, state=state)


@pytest.mark.parametrize("url", ["http://127.0.0.1:8000", "http://localhost", "http://[::1]:80"])
def test_no_phone_reaches_loopback(url):
    assert not Address.parse(url).reaches_phones


@pytest.mark.parametrize(
    "text",
    ["example.org", "ftp://example.org", "https://a.org/?x", "https://me:pw@a.org", "http://[:]"],
)
def test_a_malformed_public_address_is_refused(text):
    with pytest.raises(InputError, match="not a public address"):
        Address.parse(text)
