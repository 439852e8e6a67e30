"""A quick check of a cluster's address. Ray itself tries a wrong one for minutes."""

import os
import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from commgscan.errors import UsageError

FROM_OUTSIDE = (
    "Run the command on one of the cluster's nodes, or send it there with "
    "`ray job submit --address http://HEAD:8265 --working-dir . -- python -m tuning ...`."
)
WHICH_PORT = "Check --address and RAY_ADDRESS: the port is the one that `ray start --head` prints, usually 6379."

_ANSWER_SECONDS = 3
# Ray speaks HTTP/2, which each side opens with a SETTINGS frame (RFC 9113, section 3.4). These bytes follow its length.
_SETTINGS = b"\x04\x00\x00\x00\x00\x00"
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\x00\x00\x00" + _SETTINGS


def reach(address: str) -> bool:
    """Refuse an address where no Ray cluster can be, and say whether it is on loopback."""
    if "://" in address:
        raise UsageError(
            f"{address} is for reaching a cluster from outside, and --address is HOST:PORT. {FROM_OUTSIDE}"
        )
    try:
        parts = urlsplit(f"//{address}")
        if "/" in address or not (parts.hostname and parts.port):
            raise ValueError
        with socket.create_connection((parts.hostname, parts.port), _ANSWER_SECONDS) as connection:
            on_loopback = ip_address(connection.getpeername()[0]).is_loopback
            answers = _answers_like_ray(connection)
    except ValueError:
        raise UsageError(f"An address is HOST:PORT, as `ray start --head` prints it; got {address!r}.") from None
    except OSError as error:
        raise UsageError(f"No Ray cluster answers at {address} ({error}). {WHICH_PORT}") from None
    if not answers:
        raise UsageError(f"Something listens at {address}, but it does not answer as a Ray cluster does. {WHICH_PORT}")
    return on_loopback


def _answers_like_ray(connection: socket.socket) -> bool:
    if os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true"):
        return True  # Only Ray can greet it, with the cluster's certificates.
    with suppress(OSError), connection.makefile("rb") as answer:
        connection.sendall(_GREETING)
        return answer.read(3 + len(_SETTINGS))[3:] == _SETTINGS
    return False
