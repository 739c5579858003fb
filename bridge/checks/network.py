"""The bridge's port on this machine, and a relay's engine."""

from __future__ import annotations

import argparse
import socket
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib.metadata import version
from typing import TYPE_CHECKING

from bridge.checks.finding import Finding, fault, fine, warning
from engine.errors import CueLatchError
from engine.settings import HOST

if TYPE_CHECKING:
    from bridge.osc.protocol import Message

PATIENCE = 5.0  # s; a relay first tries its engine


def check_port(port: int) -> Iterator[Finding]:
    from bridge.osc.tcp import TcpTransport
    from bridge.osc.udp import UdpTransport

    try:
        for transport in (TcpTransport, UdpTransport):
            transport(HOST, port).close()
    except CueLatchError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        yield _taken(port, error.__cause__)
    else:
        yield fine(f"{port} is free")


def check_engine(args: argparse.Namespace) -> Iterator[Finding]:
    from bridge.osc.link import read_token
    from bridge.osc.relay import Relay, parse_address

    with closing(Relay(parse_address(args.remote), read_token(args.token_file), args.takes_dir)) as relay:
        relay.connect()
    yield fine(f"{args.remote} accepts the token")


def _taken(port: int, error: OSError) -> Finding:
    if not (answer := _ping(port)):
        holder = _holder(port)
        return fault(
            f"Port {port} is in use by {holder}, which is no cuelatch bridge."
            if holder
            else f"Port {port} cannot be used ({str(error.strerror).lower()}), and no bridge answers on it.",
            "Close the program that holds it, or set another port and run cuelatch install again.",
        )
    if answer.name != "pong":  # it is loading, wants its token, or is a relay that lacks its engine
        return fine(f"a bridge is running on {port}")
    if answer.fields["version"] != version("cuelatch"):
        return warning(
            f"The bridge on port {port} is version {answer.fields['version']}, not {version('cuelatch')}.",
            "Run: cuelatch serve --stop",
        )
    return fine(f"a bridge is running on {port}, with {answer.fields['model']} on {answer.fields['device']}")


def _ping(port: int) -> Message | None:
    from pythonosc.osc_message_builder import build_msg

    from bridge.osc.protocol import PREFIX, read_reply
    from bridge.osc.stream import Stream

    with suppress(OSError, CueLatchError), socket.create_connection((HOST, port), PATIENCE) as connection:
        stream = Stream(connection)
        connection.settimeout(PATIENCE)
        stream.send(build_msg(f"{PREFIX}ping", []).dgram)
        return read_reply(stream.receive())
    return None


def _holder(port: int) -> str | None:
    import psutil

    with suppress(psutil.Error):  # macOS tells only root
        for each in psutil.net_connections():
            if each.laddr and each.laddr.port == port and each.pid and not each.raddr:
                return f"{psutil.Process(each.pid).name()} (process {each.pid})"
    return None
