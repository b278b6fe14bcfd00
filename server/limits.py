"""How much one address may ask of the server. A whole class may stand behind that address."""

import ipaddress
import math
import threading
import time

from cachetools import LRUCache
from flask import request
from werkzeug.exceptions import TooManyRequests

MOST_BODY_BYTES = 2_000_000
MOST_DOWNLOADS = 8
_MOST_ADDRESSES = 50_000

# granian keeps a thread for as long as a body is streamed, so slow downloads may not take them all.
downloads = threading.BoundedSemaphore(MOST_DOWNLOADS)


class RateLimit:
    """A token bucket for each address: `burst` at once, then `per_second`.

    Each worker process counts by itself, so a server with n workers may allow n times as much.
    """

    def __init__(self, burst: float, per_second: float) -> None:
        self._burst, self._per_second = burst, per_second
        self._buckets = LRUCache[str, tuple[float, float]](_MOST_ADDRESSES)
        self._lock = threading.Lock()

    def spend(self, cost: float = 1) -> None:
        """Charge the current request's address, or end the request with status 429."""
        if wait_s := self.charge(request.remote_addr or "", cost):
            raise TooManyRequests(
                "Too much has come from your network in a short time. Wait a little and try again.",
                retry_after=math.ceil(wait_s),
            )

    def charge(self, address: str, cost: float = 1) -> float:
        """Zero if the address could pay, or else the seconds until it can."""
        payer, now = _network(address), time.monotonic()
        with self._lock:
            tokens, then = self._buckets.get(payer, (self._burst, now))
            tokens = min(self._burst, tokens + (now - then) * self._per_second)
            self._buckets[payer] = (tokens - cost if tokens >= cost else tokens), now
        return max(0.0, cost - tokens) / self._per_second


class Rates:
    """The limits of one worker process, made for 300 students behind one address."""

    def __init__(self) -> None:
        # Three links at once from each student, with a picture in each.
        self.links = RateLimit(900, per_second=1)
        self.link_bytes = RateLimit(200e6, per_second=5e3)
        # Right codes count too, or a guesser would know them by not being refused.
        self.codes = RateLimit(1500, per_second=0.5)
        self.joining = RateLimit(3000, per_second=5)
        # Twenty answers at once from each student, and then one every six seconds.
        self.answers = RateLimit(6000, per_second=50)


def _network(address: str) -> str:
    """One IPv6 subscriber holds a whole /64, so that counts as one address."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or parsed.packed[:8].hex())
