"""A running bridge: the transports, around either the engine or a relay to one."""

from __future__ import annotations

import argparse
import gc
import ipaddress
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from bridge.jobs import JobQueue
from bridge.osc import link
from bridge.osc.mailbox import MailboxTransport
from bridge.osc.relay import Relay, parse_address
from bridge.osc.service import Service
from bridge.osc.tcp import TcpTransport
from bridge.osc.transport import Transport, serving
from bridge.osc.udp import UdpTransport
from bridge.scoring import Scorer
from engine.errors import CueLatchError
from engine.files import create_own_folder

TURN = 0.001  # s that a busy thread keeps Python's lock from the others; a ping needs it several times

log = logging.getLogger(__name__)


@contextmanager
def open_bridge(args: argparse.Namespace, on_stop: Callable[[], object] | None = None) -> Iterator[str]:
    """Serve, with the options of `serve`, until the block ends. Gives a line on what is listening.

    `on_stop` hears of `serve --stop`, on another thread.
    """
    token = _token_to_demand(args)
    with ExitStack() as stack:
        last = stack.enter_context(ExitStack())  # `--stop` takes a free mailbox to mean a free port
        tcp = stack.enter_context(closing(TcpTransport(args.host, args.port, token)))
        transports: list[Transport] = [tcp]
        if not token:  # a datagram cannot prove it
            transports.append(stack.enter_context(closing(UdpTransport(args.host, tcp.port))))
        transports.append(last.enter_context(closing(MailboxTransport(args.mailbox, on_stop))))
        create_own_folder(args.takes_dir)
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(TURN)
        behind = (_start_relay if args.remote else _start_engine)(args, transports, stack)
        yield f"Listening on {tcp.host}:{tcp.port} ({'TCP, with a token' if token else 'UDP, TCP'}) {behind}."


def _token_to_demand(args: argparse.Namespace) -> bytes | None:
    if args.token_file and not args.remote:
        link.create_token(args.token_file)
        return link.read_token(args.token_file)
    if _is_loopback(args.host):
        return None
    if args.remote:
        raise CueLatchError("A relay serves only its own machine; leave out --host.")
    raise CueLatchError(f"Other machines could reach --host {args.host!r}, so it needs --token-file FILE.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _start_engine(args: argparse.Namespace, transports: list[Transport], stack: ExitStack) -> str:
    """Clients are answered while the model loads, and hear why if it does not."""
    scorer = stack.enter_context(closing(Scorer()))
    jobs = stack.enter_context(closing(JobQueue(None, args.takes_dir, scorer.submit)))
    stack.enter_context(serving(transports, Service(jobs, all(each.local for each in transports))))
    try:
        from engine.render import Renderer

        renderer = Renderer(args.model, args.device, args.adapter)
        renderer.warm_up()
    except CueLatchError as error:
        jobs.close(str(error))
        raise
    gc.freeze()  # or every full collection would halt all threads to walk through torch
    stack.callback(gc.unfreeze)
    jobs.begin(renderer)
    return f"with {renderer.model} on {renderer.device}"


def _start_relay(args: argparse.Namespace, transports: list[Transport], stack: ExitStack) -> str:
    relay = Relay(parse_address(args.remote), link.read_token(args.token_file), args.takes_dir)
    stack.enter_context(closing(relay))
    stack.enter_context(serving(transports, relay))
    try:
        relay.connect()
    except CueLatchError as error:
        log.warning("%s The next cue will try again.", error)
    return f"as a relay to {args.remote}"
