"""The same work done by stable-audio-tools' own calls and by ours, so that the results can be compared."""

from unittest import mock

import torch

from engine.models.backbone import randn
from engine.models.stable_audio.codec import draw_seed
from engine.models.stable_audio.library import quiet
from engine.sampling.sampler import prompted, sample, schedule

PROMPT, AVOID = "a dog barking", "rain"
SECONDS, FRAMES, STEPS, CFG, T, SEED = 3, 13, 3, 4.0, 0.37, 5
SAMPLERS = {"v": "v-ddim", "rectified_flow": "euler", "rf_denoiser": "pingpong"}


def generators(*seeds):
    return [torch.Generator().manual_seed(seed) for seed in seeds]


def noise(*shape, seed=0):
    return randn(shape, generators(seed))


def request(prompt):
    return [{"prompt": prompt, "seconds_start": 0, "seconds_total": SECONDS}]


@torch.no_grad()
def library_results(model, config):
    """Latents are [batch, channels, frames]. The autoencoder and the text encoder are put in float32."""
    from stable_audio_tools.inference import generation

    codec, channels, objective = model.pretransform.float(), model.io_channels, model.diffusion_objective
    codec.model_half = False
    model.conditioner.conditioners["prompt"].model.float()
    hop, latent = codec.downsampling_ratio, noise(channels, FRAMES)
    inpaint = {"inpaint_mask": [0 * latent[:, :1]], "inpaint_masked_input": [0 * latent]}

    def inputs(prompt, negative=False):
        return model.get_conditioning_inputs(model.conditioner(request(prompt), "cpu") | inpaint, negative)

    def clean(**options):
        t = torch.tensor([T])
        output, info = model.model(latent, t, apg_scale=0.0, return_info=True, **inputs(PROMPT), **options)
        alpha, sigma = ((t * torch.pi / 2).cos(), (t * torch.pi / 2).sin()) if objective == "v" else (1, t)
        states = info["hidden_states"]
        return alpha * latent - sigma * output, states[len(states) // 2 - 1][:1, -FRAMES:].mT

    results = {}
    results["cfg"], results["hidden"] = clean(cfg_scale=CFG)
    results["negative"], _ = clean(cfg_scale=CFG, **inputs(AVOID, negative=True))

    torch.manual_seed(draw_seed(*generators(SEED)))
    results["decode"] = codec.decode(latent)[..., : FRAMES * hop]
    audio = 0.1 * noise(2, FRAMES * hop)
    if config["model"]["pretransform"]["config"]["bottleneck"]["type"] == "vae":
        results["encode"] = codec.model.encoder(audio)[:, :channels] / codec.scale
    else:
        codec.model.encoder.layers[0].mask_noise = 0
        results["encode"] = codec.encode(audio)[..., :FRAMES]

    variable, fresh = config["model_type"] == "diffusion_cond_inpaint", generators(SEED)
    generate = generation.generate_diffusion_cond_inpaint if variable else generation.generate_diffusion_cond
    with quiet(), mock.patch("torch.randn_like", lambda like: randn(like.mT.shape[1:], fresh).mT):
        results["sampling"] = generate(
            model,
            steps=STEPS,
            cfg_scale=1.0 if objective == "rf_denoiser" else CFG,
            apg_scale=0.0,
            conditioning=request(PROMPT),
            sample_size=config["sample_size"] if variable else FRAMES * hop,
            sampler_type=SAMPLERS[objective],
            seed=SEED,
            device="cpu",
            return_latents=True,
        )
    return results


@torch.no_grad()
def our_results(backbone):
    latent = noise(backbone.channels, FRAMES).mT
    seconds = SECONDS - 0.6  # which is to be rounded up
    estimate = prompted(backbone, [PROMPT], "", CFG, seconds, FRAMES)(latent, T)
    results = {
        "cfg": estimate.clean.mT,
        "hidden": estimate.hidden.mT,
        "negative": prompted(backbone, [PROMPT], AVOID, CFG, seconds, FRAMES)(latent, T).clean.mT,
        "decode": backbone.decode(latent, generators(SEED)),
        "encode": backbone.encode(0.1 * noise(2, FRAMES * backbone.hop)).mT,
    }
    frames = FRAMES
    if not backbone.fixed_window:
        frames = backbone.latent_frames(round(seconds * backbone.rate / backbone.hop))
    denoise = prompted(backbone, [PROMPT], "", 1.0 if backbone.distilled else CFG, seconds, frames)
    start, times = noise(backbone.channels, frames, seed=SEED).mT, schedule(backbone, STEPS, frames)
    results["sampling"] = sample(backbone, denoise, start, times, generators(SEED), eta=0).mT
    return results


def errors(ours, theirs):
    """For each result, the largest difference as a share of the largest value."""
    assert {key: ours[key].shape for key in ours} == {key: theirs[key].shape for key in theirs}
    return {key: float((ours[key] - theirs[key]).abs().max() / theirs[key].abs().max()) for key in theirs}
