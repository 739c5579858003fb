"""The sampler and guidance, on a toy model whose data are Gaussian, so that the right answers are known."""

import math
from dataclasses import replace

import pytest
import torch

from engine.models.backbone import Estimate, randn
from engine.sampling.guidance import Guided
from engine.sampling.recipes import Recipe, Term
from engine.sampling.sampler import prompted, sample, schedule

SPREAD = 0.5
PLAIN = Recipe(steps=20, eta=0.0, cfg=1.0, terms={"first": Term(), "second": Term()}, mean=0.0, iterations=1)


class Toy:
    """Every value is drawn from N(the prompt as a number, SPREAD)."""

    distilled, device = False, torch.device("cpu")

    def __init__(self):
        self.times = []

    def scales(self, t):
        return math.cos(t * math.pi / 2), math.sin(t * math.pi / 2)

    def warp(self, position, frames):
        return position

    def condition(self, prompts, seconds, frames):
        return torch.tensor([float(prompt or 0) for prompt in prompts])[:, None, None]

    def denoise(self, latent, t, mean):
        self.times.append(t)
        alpha, sigma = self.scales(t)
        clean = mean + alpha * SPREAD**2 * (latent - alpha * mean) / ((alpha * SPREAD) ** 2 + sigma**2)
        return Estimate(clean, (latent - alpha * clean) / sigma)


def generators(*seeds):
    return [torch.Generator().manual_seed(seed) for seed in seeds]


def channel_at(channel, value, scale=1.0):
    return lambda features: scale * (features["latent"][..., channel] - value).square().sum(1)


def read(estimate, t, sources):
    return {"latent": estimate.clean}


def guided_run(recipe, goals, seeds=(0,), model=None, frames=400):
    model, sources, times = model or Toy(), generators(*seeds), schedule(Toy(), recipe.steps, 1)
    plain = prompted(model, ["0"] * len(seeds), "", recipe.cfg, 1, 1)
    guided = Guided(plain, model, read, goals, recipe, times, sources, frames)
    start = randn([400, 3], sources)
    return sample(
        model,
        guided,
        start,
        times,
        sources,
        eta=recipe.eta,
        recurrence=recipe.recurrence,
        recur_at=guided.chosen,
    )


@pytest.mark.parametrize(("eta", "recurrence"), [(0, 1), (0.5, 1), (1, 1), (1, 3)])
def test_sampling_draws_from_the_models_distribution(eta, recurrence):
    model, sources, times = Toy(), generators(0), schedule(Toy(), 200, 1)
    denoise, start = prompted(model, ["2"], "", 1.0, 1, 1), randn([2000, 4], sources)
    latent = sample(model, denoise, start, times, sources, eta=eta, recurrence=recurrence, recur_at=times)
    assert (latent.mean(), latent.std()) == pytest.approx((2, SPREAD), abs=0.025)


def test_cfg_pushes_away_from_the_text_to_avoid():
    model, sources = Toy(), generators(0)
    latent = sample(
        model,
        prompted(model, ["2"], "1.5", 3.0, 1, 1),
        randn([2000, 4], sources),
        schedule(Toy(), 50, 1),
        sources,
        eta=0,
    )
    assert latent.mean() == pytest.approx(1.5 + 3 * 0.5, abs=0.03)


@pytest.mark.parametrize("knobs", [{"mean": 3.0}, {"variance": 10.0}, {"mean": 1.0, "scaled": True}])
def test_each_kind_of_step_moves_what_is_asked_and_nothing_else(knobs):
    free = guided_run(PLAIN, {})
    steered = guided_run(replace(PLAIN, **knobs), {"first": (channel_at(0, 1.0), 1.0)})
    assert (steered[..., 0] - 1).square().mean() < 0.1 * (free[..., 0] - 1).square().mean()
    assert torch.equal(steered[..., 1:], free[..., 1:])


@pytest.mark.parametrize("more", [{"iterations": 4}, {"recurrence": 4}, {"terms": {"first": Term(4.0)}}])
def test_iterations_recurrence_and_weight_each_steer_harder(more):
    weak, goals = replace(PLAIN, mean=0.1), {"first": (channel_at(0, 1.0), 1.0)}
    assert (
        guided_run(replace(weak, **more), goals)[..., 0].mean()
        > 1.5 * guided_run(weak, goals)[..., 0].mean()
        > 0
    )


def test_noise_makes_guidance_less_exact():
    recipe, goals = replace(PLAIN, mean=5.0), {"first": (channel_at(0, 1.0), 1.0)}
    assert (
        guided_run(replace(recipe, noise=3.0), goals)[..., 0].std()
        > 5 * guided_run(recipe, goals)[..., 0].std()
    )


def test_only_the_chosen_steps_are_guided_and_repeated():
    model = Toy()
    recipe = replace(PLAIN, steps=4, mean=1.0, recurrence=2, terms={"first": Term(window=(0.25, 0.75))})
    guided_run(recipe, {"first": (channel_at(0, 1.0), 1.0)}, model=model)
    assert model.times == [1, 0.75, 0.75, 0.5, 0.5, 0.25]


def test_scaled_steps_serve_distances_of_any_size_together():
    goals = {"first": (channel_at(0, 1.0, 1e4), 1.0), "second": (channel_at(1, -1.0, 1e-4), 1.0)}
    latent = guided_run(replace(PLAIN, mean=1.0, iterations=3, scaled=True), goals)
    assert latent.mean((0, 1))[:2].tolist() == pytest.approx([1, -1], abs=0.01)


def test_a_take_does_not_depend_on_its_batch():
    recipe = replace(PLAIN, eta=1.0, mean=1.0, scaled=True, noise=0.3)
    goals = {"first": (channel_at(0, 1.0), 1.0), "second": (channel_at(1, 0.0), 0.5)}
    torch.testing.assert_close(guided_run(recipe, goals, (4, 5, 6))[1], guided_run(recipe, goals, (5,))[0])


def test_only_the_frames_that_the_lanes_cover_are_guided():
    recipe, goals = replace(PLAIN, mean=1.0, iterations=3, scaled=True), {"first": (channel_at(0, 1.0), 1.0)}
    steered = guided_run(recipe, goals, frames=100)
    assert steered[0, :100, 0].mean() == pytest.approx(1, abs=0.02)
    assert torch.equal(steered[:, 100:], guided_run(PLAIN, {})[:, 100:])


def test_a_stride_guides_every_so_many_steps_and_the_last():
    model = Toy()
    recipe = replace(PLAIN, steps=5, mean=1.0, recurrence=2, stride=3)
    guided_run(recipe, {"first": (channel_at(0, 1.0), 1.0)}, model=model)
    assert model.times == pytest.approx([1, 0.8, 0.8, 0.6, 0.4, 0.2, 0.2])
