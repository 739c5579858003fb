"""Preparing a model: a check, shortcuts, heads, calibration. Only what is missing is done."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from engine.errors import CueLatchError
from engine.files import explained, write_whole
from engine.marks import mark
from engine.models import crepe
from engine.models.backbone import Backbone
from engine.models.heads import load_heads
from engine.models.weights import file_hash
from engine.palette.adapter import FILE as ADAPTER
from engine.palette.adapter import Palette, load_palette
from engine.preparation.calibration import calibrate, choose_scales
from engine.preparation.compass import compass
from engine.preparation.prepared import load_reader
from engine.preparation.profile import FILE, YARDSTICKS, Profile, Tuned, read_profile, write_profile
from engine.preparation.shelf import find_adapter, find_profile, own_folder
from engine.preparation.shortcuts import shortcuts
from engine.preparation.thrift import economise, without_economies
from engine.preparation.trials import Trials
from engine.prompts import natural_fall
from engine.sampling.readers import through_decoder
from engine.sampling.recipes import ADAPTED, Recipe, outline
from engine.training.examples import Recording, find_recordings
from engine.training.heads import Budget, train_heads
from engine.training.loop import Report, alone_in, team

HEAD_FILES = "heads-*.safetensors"


@dataclass(frozen=True)
class Order:
    recipes: Sequence[str]
    controls: Sequence[str]
    budget: Budget
    cues: int  # for each trial
    audio: Path | None = None  # recordings, for latch-f
    redo: str | None = None  # "heads", which implies the calibration, or "calibration"


def adopt(backbone: Backbone, shared: Path) -> None:
    """Take over a folder of heads that was prepared elsewhere, with its adapter if it has one."""
    if not (shared / FILE).is_file():
        raise CueLatchError(f"{shared} holds no {FILE}, so it is not a folder that cuelatch prepare made.")
    profile, folder = read_profile(shared), own_folder(backbone)
    if profile.weights != backbone.hashes:
        raise CueLatchError(f"The heads in {shared} were made for other weights than {backbone.name}.")
    for name in profile.heads:
        load_heads(shared / name, backbone)
    if (adapter := shared / ADAPTER).exists():
        load_palette(adapter, backbone).adapter.unhook()
    for name, what in ((FILE, "heads"), (ADAPTER, "an adapter")):
        if (
            (folder / name).exists()
            and (shared / name).exists()
            and file_hash(folder / name) != file_hash(shared / name)
        ):
            raise CueLatchError(
                f"{backbone.name} has {what} of its own in {folder}; move that folder away first."
            )
    with alone_in(folder, "prepare"):
        if adapter.exists():
            with explained(f"copy {adapter}"):
                write_whole(folder / ADAPTER, adapter.read_bytes())
        _commit(folder, profile, [shared])


def prepare(
    backbone: Backbone, order: Order, report: Report, into: Path | None = None
) -> tuple[Path, Profile] | None:
    """The folder of heads and its profile. Of several processes, only the first gets them."""
    found = find_profile(backbone)
    known = dict(found[1].recipes) if found else {}
    path = find_adapter(backbone) if "fast" in order.recipes else None
    palette = load_palette(path, backbone) if path else None
    if ADAPTED in known and palette and known[ADAPTED].family != palette.family:
        del known[ADAPTED]
    work = {
        name: [
            one
            for one in YARDSTICKS
            if one in order.controls and (order.redo or name not in known or one not in known[name].outcomes)
        ]
        for name in [*order.recipes, *[ADAPTED] * bool(palette)]
    }
    work = {name: controls for name, controls in work.items() if controls}
    if not work:
        return found
    run = _Run(backbone, order, report, into or own_folder(backbone), found)
    if not team(backbone.device).is_main_process:
        run.make_heads(list(work))
        return None
    with alone_in(run.folder, "prepare"):
        run.clear_scratch(keep=run.scratch)
        heads = run.make_heads(list(work))
        for name, controls in work.items():
            run.tune(name, controls, heads[name], palette if name == ADAPTED else None)
        run.clear_scratch()
    return run.folder, run.profile


class _Run:
    def __init__(
        self,
        backbone: Backbone,
        order: Order,
        report: Report,
        folder: Path,
        found: tuple[Path, Profile] | None,
    ) -> None:
        self.backbone, self.order, self.report, self.folder = backbone, order, report, folder
        self.is_new = found is None
        self.source, self.profile = found or (folder, Profile(backbone.hashes, backbone.habits.steps, None))
        self.scratch = folder / f"unfinished-{mark(backbone.hashes, 8)}"

    def make_heads(self, names: Sequence[str]) -> dict[str, str]:
        """By recipe, the name of its file of heads, which lies in the scratch folder if it is new."""
        readers = {name: self._outline(name).reader for name in names}
        heads = {"decoder": ""}
        if self.order.redo != "heads":
            heads |= {tuned.recipe.reader: tuned.heads for tuned in reversed(self.profile.recipes.values())}
        missing = [name for name in names if readers[name] not in heads]
        if "latch-f" in missing and not self.order.audio:
            raise CueLatchError(
                "The latch-f recipe learns from recordings; name a folder of them with --audio."
            )
        recordings = find_recordings(self.order.audio) if "latch-f" in missing and self.order.audio else []
        self._check()
        with team(self.backbone.device).main_process_first():
            if self.is_new:
                trials = Trials(self.backbone, through_decoder(self.backbone), self.scratch / "trials.jsonl")
                steps, window = shortcuts(trials, 4 * self.order.cues, self._progress("sampler"))
                self.profile = replace(self.profile, steps=steps, window=window)
        for name in missing:
            if readers[name] not in heads:
                heads[readers[name]] = self._train(
                    self._outline(name), recordings if name == "latch-f" else []
                )
        kept = (
            {}
            if self.order.redo == "heads"
            else {name: one.heads for name, one in self.profile.recipes.items()}
        )
        return {name: kept.get(name, heads[readers[name]]) for name in names}

    def tune(self, name: str, controls: Sequence[str], heads: str, palette: Palette | None) -> None:
        old, family = self.profile.recipes.get(name), palette.family if palette else ""
        same = old and (old.heads, old.family) == (heads, family)
        tuned = old if old and same else Tuned(self._outline(name), heads, {}, family)
        if old and tuned is not old:  # new heads must serve every lane that the old ones did
            controls = [name for name in YARDSTICKS if name in controls or name in old.outcomes]
        places = [self.scratch, self.folder, self.source]
        read = load_reader(self.backbone, tuned.recipe.reader, _find(heads, places))
        trials = Trials(self.backbone, read, self.scratch / f"trials-{heads}-{family}.jsonl", palette)
        if set(controls) >= tuned.outcomes.keys():  # then the economies are tried anew as well
            tuned = replace(tuned, recipe=without_economies(tuned.recipe, self._outline(name)))
        if palette and not tuned.outcomes:
            scaled = choose_scales(trials, tuned.recipe, self.order.cues, self._progress(f"{name}: scales"))
            tuned = replace(tuned, recipe=scaled)
        for control in controls:
            progress = self._progress(f"{name}: {control}")
            recipe, outcome = calibrate(trials, tuned.recipe, control, self.order.cues, progress)
            tuned = replace(tuned, recipe=recipe, outcomes={**tuned.outcomes, control: outcome})
        if tuned.recipe.scaled and set(controls) == tuned.outcomes.keys():
            tuned = economise(trials, tuned, self.order.cues, self._progress(f"{name}: economies"))
        if name in ("fast", ADAPTED) and "notes" in controls:
            self.profile = replace(
                self.profile, compass=compass(trials, tuned.recipe, self._progress("range of notes"))
            )
        self.profile = replace(self.profile, recipes={**self.profile.recipes, name: tuned})
        _commit(self.folder, self.profile, places)

    def clear_scratch(self, keep: Path | None = None) -> None:
        for folder in set(self.folder.glob("unfinished-*")) - {keep}:
            shutil.rmtree(folder, ignore_errors=True)

    def _check(self) -> None:
        """All that could fail an hour from now."""
        crepe.load(self.backbone.device)
        natural_fall("piano")
        self.backbone.check()

    def _train(self, recipe: Recipe, recordings: Sequence[Recording]) -> str:
        def report(stage: str, fraction: float, remark: str) -> None:
            self.report(f"{recipe.reader}: {stage}", fraction, remark)

        path = train_heads(self.backbone, recipe, recordings, self.order.budget, self.scratch, report)
        if not team(self.backbone.device).is_main_process:
            return ""
        name = HEAD_FILES.replace("*", f"{recipe.reader}-{file_hash(path)[:12]}")
        write_whole(self.scratch / name, path.read_bytes())
        return name

    def _outline(self, name: str) -> Recipe:
        return outline(name, self.backbone.habits._replace(steps=self.profile.steps), self.profile.window)

    def _progress(self, stage: str) -> Callable[[float], None]:
        self.report(stage, 0.0, "")
        return lambda fraction: self.report(stage, fraction, "")


def _find(name: str, places: Sequence[Path]) -> Path:
    return next((place / name for place in places if (place / name).exists()), places[-1] / name)


def _commit(folder: Path, profile: Profile, places: Sequence[Path]) -> None:
    """Heads are named by their contents, so the folder changes in the one step that writes the profile."""
    for name in profile.heads:
        if not (folder / name).exists():
            with explained(f"copy {name}"):
                write_whole(folder / name, _find(name, places).read_bytes())
    write_profile(folder, profile)
    for path in folder.glob(HEAD_FILES):
        if path.name not in profile.heads:
            with suppress(OSError):  # Windows keeps a file that is open; the next run removes it
                path.unlink()
