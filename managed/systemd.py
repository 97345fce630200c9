"""Telling systemd how the service is. Without systemd, nothing is sent."""

import os
import socket
from contextlib import suppress


def notify(*lines: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address[0] == "@":  # Linux's abstract namespace
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
        channel.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, address)


def watchdog_period() -> float | None:
    """The seconds within which systemd wants each sign of life from this process."""
    is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    period = os.environ.get("WATCHDOG_USEC", "")
    return int(period) / 1e6 if is_ours and period.isdecimal() else None
