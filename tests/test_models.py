import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.devices import pick_device
from engine.meters.attacks import find_attacks
from engine.meters.notes import HOP, track_pitch
from engine.models.builtin.files import SHIPPED
from engine.models.builtin.spectra import Stft
from engine.models.catalogue import load_backbone
from engine.models.layers import Transformer
from engine.models.weights import read_weights, write_weights

RATE, SAMPLES = 44100, 32 * 2048
TIMES = np.arange(SAMPLES) / RATE


@pytest.fixture(scope="module")
def round_trip():
    backbone = load_backbone("built-in", pick_device())

    def through(audio):
        padded = np.pad(audio, (0, backbone.margin * backbone.hop))  # the decoder's last frames are not sound
        latent = backbone.encode(
            torch.tensor(padded, dtype=torch.float32, device=backbone.device)[None, None]
        )
        back = backbone.decode(latent, [torch.Generator(backbone.device).manual_seed(0)])
        return back[0, 0, : len(audio)].cpu().numpy()

    return through


def level(audio):
    return 10 * np.log10(np.mean(audio**2))


@pytest.mark.parametrize(
    ("pitch", "gain", "slack_db"), [(40.0, 0.1, 1), (57.3, 0.01, 1), (69.0, 0.1, 2.5), (83.6, 0.03, 1)]
)
def test_the_autoencoder_keeps_pitch_and_level(round_trip, pitch, gain, slack_db):
    """At A4 the level depends on the phases drawn, which differ between devices."""
    tone = gain * sum(
        np.sin(2 * np.pi * k * 440 * 2 ** ((pitch - 69) / 12) * TIMES) / k**1.5 for k in range(1, 9)
    )
    back = round_trip(tone)
    assert np.median(track_pitch(back, np.full(SAMPLES // HOP, pitch))[10:-10]) == pytest.approx(
        pitch, abs=0.1
    )
    assert level(back) == pytest.approx(level(tone), abs=slack_db)


def test_the_autoencoder_keeps_attacks_within_5_ms_and_the_band_to_16_khz(round_trip):
    starts = [0.0, 0.313, 0.702, 1.131]
    noise = 0.1 * np.random.default_rng(0).standard_normal(SAMPLES)
    bursts = noise * sum(np.exp(-np.abs(TIMES - start) / 0.03) * (start <= TIMES) for start in starts)
    back = round_trip(bursts)
    assert find_attacks(back).times == pytest.approx(starts, abs=0.005)
    top = slice(14_000 * SAMPLES // RATE, 16_000 * SAMPLES // RATE)
    assert level(np.abs(np.fft.rfft(back)[top])) == pytest.approx(
        level(np.abs(np.fft.rfft(bursts)[top])), abs=3
    )


def test_silence_stays_silent(round_trip):
    assert level(round_trip(np.zeros(SAMPLES)) + 1e-12) < -80


@given(st.integers(0, 2**31), st.floats(1e-4, 100))
def test_compact_weights_come_back_within_half_a_step_of_8_bits(tmp_path_factory, seed, size):
    large = size * torch.randn(400, 300, generator=torch.Generator().manual_seed(seed))
    large[0] = 0
    path = tmp_path_factory.getbasetemp() / "compact.safetensors"
    write_weights(path, {"large": large, "small": large[1]}, compact=True)
    back, _ = read_weights(path)
    assert back.keys() == {"large", "small"}
    assert ((back["large"] - large).abs() <= large.abs().amax(1, keepdim=True) / 253).all()
    assert torch.equal(back["small"], large[1].half())
    assert path.stat().st_size < 1.05 * large.numel()


def test_the_shipped_weights_fit_in_45_mb():
    assert 1e6 < sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 45e6


@given(st.sampled_from([(256, 128), (3072, 512)]), st.integers(1, 20), st.integers(0, 2**31))
def test_the_stft_inverts_exactly(shape, frames, seed):
    stft = Stft(*shape)
    audio = torch.randn(2, frames * stft.hop, generator=torch.Generator().manual_seed(seed))
    # The last half frame lies under the skirt of one window alone.
    kept = slice(-stft.hop // 2)
    torch.testing.assert_close(stft.inverse(stft(audio))[:, kept], audio[:, kept], atol=1e-4, rtol=0)


@settings(max_examples=15)
@given(st.integers(300, 900), st.data())
def test_a_long_latent_reads_as_any_stretch_of_it_does(frames, data):
    torch.manual_seed(0)
    model = Transformer(4, 4, width=64, hidden=64, depth=2, reach=8, style_size=4)
    torch.nn.init.normal_(model.write.weight)
    latent, style = torch.randn(1, frames, 4), torch.randn(1, 4)
    start = data.draw(st.integers(0, frames - 200))
    whole, part = model(latent, style)[0], model(latent[:, start : start + 200], style)[0]
    whole = whole[:, start : start + 200]
    torch.testing.assert_close(whole[:, 17:-17], part[:, 17:-17], atol=2e-3, rtol=0)
