"""The training loop that every network here shares. Accelerate spreads it over processes and machines."""

from __future__ import annotations

import io
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from engine.devices import mixed_precision, pick_device
from engine.errors import CueLatchError
from engine.files import explained, write_whole
from engine.training.muon import Muon

if TYPE_CHECKING:
    from accelerate import Accelerator

Report = Callable[[str, float, str], None]  # stage, fraction of it done, a remark

WARM_UP_STEPS = 100
COMPILE_MINUTES = {"cuda": 0.1, "cpu": 5.0, "mps": math.inf}  # the shortest run that repays compiling
COMPILE_STEPS = 1000  # the same, on a CPU
CHECKPOINT_SECONDS = 60.0
REPORT_STEPS = {"cuda": 100, "cpu": 10, "mps": 10}  # a report waits for the device
INNER_MATRICES = tuple(f"{layer}.weight" for layer in ("qkv", "out", "up", "down", "merge", "split"))


class Course(NamedTuple):
    """It ends at whichever limit comes first."""

    learning_rate: float
    minutes: float
    steps: float
    warm_up: int = WARM_UP_STEPS


def team(device: torch.device) -> Accelerator:
    """The processes that `accelerate launch` started, or else this one alone."""
    try:
        from accelerate import Accelerator, InitProcessGroupKwargs
    except ImportError as error:
        raise CueLatchError('Training needs the train extra: pip install ".[train]".') from error
    patient = InitProcessGroupKwargs(timeout=timedelta(days=1))  # some stages run in the first process alone
    # A lone process keeps Accelerate off the cards, since it refuses a pair that cannot talk to each other.
    return Accelerator(
        cpu=not _shares_cards(device), device_placement=False, mixed_precision="no", kwargs_handlers=[patient]
    )


def _shares_cards(device: torch.device) -> bool:
    return "LOCAL_RANK" in os.environ and device.type != "cpu"


def training_device(name: str | None) -> torch.device:
    """As `pick_device`, except that each of several processes gets a card of its own."""
    device = pick_device(name)
    return team(device).device if _shares_cards(device) else device


@contextmanager
def alone_in(folder: Path, command: str) -> Iterator[None]:
    """Keep a second run of the command out of its folder."""
    with explained(f"write to {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise CueLatchError(f"Another cuelatch {command} is at work in {folder}.") from None
    with lock:
        yield


class _Objective(nn.Module):
    """A model whose forward pass is its loss, which is what Accelerate can wrap."""

    def __init__(self, model: nn.Module, loss: Callable[..., Tensor]) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, *batch: Tensor) -> Tensor:
        return self.loss(*batch)


def fit(
    stage: str,
    model: nn.Module,
    draw: Callable[[], tuple[Tensor, ...]],
    loss: Callable[..., Tensor],
    *,
    minutes: float = math.inf,
    steps: float = math.inf,
    learning_rate: float,
    folder: Path,
    report: Report,
) -> None:
    """Lower `loss(*draw())` for `minutes` or `steps`, from the stage's checkpoint in `folder`, if any.

    Every process draws the same batch and takes its own rows of it, so `loss` must be a mean over rows.
    """
    device = next(model.parameters()).device
    processes = team(device)
    long = COMPILE_MINUTES[device.type] <= minutes < math.inf
    if (long or (device.type == "cpu" and COMPILE_STEPS <= steps < math.inf)) and shutil.which("g++"):
        loss = torch.compile(loss, dynamic=False)
    objective = processes.prepare(_Objective(model.train().requires_grad_(True), loss))

    def learn(step: int) -> Tensor:
        value = _own_share(objective, draw, step, processes)
        processes.backward(value)
        return value

    optimise(stage, model, learn, Course(learning_rate, minutes, steps), folder, report)
    processes.free_memory()


def optimise(
    stage: str, model: nn.Module, learn: Callable[[int], Tensor], course: Course, folder: Path, report: Report
) -> None:
    """Follow the gradients that `learn(step)` leaves on the model as it gives the loss. Checkpoints resume.

    Muon trains the inner matrices and AdamW the rest. The rate falls to zero at the end.
    """
    device = next(model.train().requires_grad_(True).parameters()).device
    processes = team(device)
    learning_rate, minutes, steps, warm_up = course
    optimisers = _optimisers(model)
    parts: tuple[nn.Module | torch.optim.Optimizer, ...] = (model, *optimisers)
    step, spent, checkpoint = 0, 0.0, folder / f"{stage}.checkpoint"
    if checkpoint.exists():
        step, spent, states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    def save() -> None:
        if processes.is_main_process:
            torch.save((step, spent, [part.state_dict() for part in parts]), data := io.BytesIO())
            write_whole(checkpoint, data.getbuffer())

    recent: list[Tensor] = []
    saved, last = spent, None
    while (fraction := max(spent / 60 / minutes if minutes else 1, step / steps)) < 1:
        step += 1
        value = learn(step)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate * min(step / warm_up, 1, (1 - fraction) / 0.7)
            optimiser.step()
            optimiser.zero_grad()
        recent.append(value.detach())
        now = time.monotonic()
        lap, last = now - last if last else 0.0, now  # the first step compiles, and is not counted
        if processes.num_processes > 1:  # all must stop at the same step
            lap = float(processes.reduce(value.new_tensor(lap), "mean"))
        spent += lap
        if step % REPORT_STEPS[device.type] == 0:
            mean, recent = processes.reduce(torch.stack(recent).mean(), "mean"), []
            if not mean.isfinite():
                raise CueLatchError(f"Training the {stage} diverged at step {step}.")
            report(stage, fraction, f"step {step}, loss {mean:.4f}")
            if spent - saved > CHECKPOINT_SECONDS:
                save()
                saved = spent
    save()
    model.eval().requires_grad_(False)


def _own_share(
    objective: nn.Module, draw: Callable[[], tuple[Tensor, ...]], step: int, processes: Accelerator
) -> Tensor:
    """This process's loss, weighted so that the mean over processes is that of the whole batch."""
    index, count = processes.process_index, processes.num_processes
    torch.manual_seed(step)
    batch = draw()
    torch.manual_seed(step + ((index + 1) << 24))  # for any noise that the loss draws itself
    own = [rows[index::count] for rows in batch]
    with mixed_precision(own[0].device):
        return objective(*own) * (count * len(own[0]) / len(batch[0]))


def _optimisers(model: nn.Module) -> tuple[torch.optim.Optimizer, ...]:
    named = dict(model.named_parameters())
    inner = [p for name, p in named.items() if name.endswith(INNER_MATRICES)]
    rest = [p for name, p in named.items() if not name.endswith(INNER_MATRICES)]
    adam = torch.optim.AdamW(rest, betas=(0.9, 0.98), fused=True)
    return (Muon(inner), adam) if inner else (adam,)
