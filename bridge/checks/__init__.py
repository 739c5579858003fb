"""What `doctor` looks at. A check imports what it needs as it runs, since any library may be the fault."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from functools import partial

from bridge.checks import folders, hardware, libraries, model, network, scripts
from bridge.checks.finding import Finding, fault, fine, warning
from bridge.places import settle_bridge_options
from engine.errors import CueLatchError
from engine.settings import default_settings, read_settings, settings_path


def examine(args: argparse.Namespace) -> Iterator[tuple[str, Finding]]:
    """Each finding with its subject. `args` holds the options of a bridge, as typed."""
    try:
        settings, path = read_settings(), settings_path()
        yield "settings", fine(str(path) if path.exists() else f"the defaults, as there is no {path}")
    except CueLatchError as error:
        settings = default_settings()
        yield "settings", fault(str(error), "Mend the file, or delete it. The checks below use the defaults.")
    settle_bridge_options(args, settings)

    broken: set[str] = set()
    yield from _run("libraries", partial(libraries.check, bool(args.remote), broken))
    engine, bridge = {*libraries.ENGINE, *libraries.BRIDGE}, set(libraries.BRIDGE)
    name = args.model or settings.model
    checks: list[tuple[str, set[str], Callable[[], Iterator[Finding]]]] = [
        ("device", {"torch"}, partial(hardware.check_device, args.device)),
        ("encoder", engine - {"torch"}, model.check_encoder),
        ("model", engine, partial(model.check, name, args.device, args.adapter)),
    ]
    if args.remote:
        checks = [("engine", bridge, partial(network.check_engine, args))]
    checks += [
        ("sound", bridge, hardware.check_sound),
        ("folders", bridge, partial(folders.check, args.takes_dir, args.mailbox)),
        ("port", bridge, partial(network.check_port, args.port)),
        ("scripts", bridge, partial(scripts.check, args.port, args.mailbox)),
    ]
    for subject, needs, check in checks:
        if lacking := sorted(needs & broken):
            yield subject, warning(f"Not checked, for want of {' and '.join(lacking)}.")
        else:
            yield from _run(subject, check)


def _run(subject: str, check: Callable[[], Iterator[Finding]]) -> Iterator[tuple[str, Finding]]:
    try:
        for finding in check():
            yield subject, finding
    except CueLatchError as error:  # its sentence holds the fix
        yield subject, fault(str(error))
    except Exception as error:  # whatever is wrong here, the other checks are still wanted
        yield subject, fault(f"The check itself failed: {error!r}.")
