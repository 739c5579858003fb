"""The autoencoder's fixed front and back: audio to log spectra, and log spectra to audio.

A frame holds a fine spectrum, which carries pitch, and four steps of band envelopes, which carry attacks.
Phase is not stored: it is rebuilt so that the audio agrees with both.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

RATE = 44100
HOP = 512
FINE_WINDOW = 3072
FINE_BINS = 768  # kept one by one, up to 11 kHz
TOP_BANDS = 16
QUICK_WINDOW, QUICK_HOP = 256, 128
QUICK_CENTRES = (0, 2, 4, 7, 11, 16, 24, 34, 48, 66, 90, 128)
# Envelopes hold their peak, so that a note's own cycles leave them flat: 29 ms up to 2 kHz, 6 ms above.
LOW_BANDS, LOW_HOLD, HIGH_HOLD = 5, 10, 2
SPECTRUM_SIZE = FINE_BINS + TOP_BANDS
FRAME_SIZE = SPECTRUM_SIZE + len(QUICK_CENTRES) * HOP // QUICK_HOP
FLOOR = 1e-6  # the amplitude of silence
ROUNDS = 3
PHASE_STEPS = 3  # in each round


def _triangles(centres: Tensor, bins: Tensor) -> Tensor:
    """[bands, bins] weights that peak at `centres` and sum to one on every bin."""
    rise = ((bins - centres[:-1, None]) / centres.diff()[:, None]).clamp(0, 1)
    return F.pad(rise, (0, 0, 1, 0), value=1.0) - F.pad(rise, (0, 0, 0, 1))


def _power(spectrum: Tensor) -> Tensor:
    return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)


class Stft(nn.Module):
    """[batch, frames, bins], scaled so that a frame's powers sum to the audio's mean square."""

    window: Tensor

    def __init__(self, size: int, hop: int) -> None:
        super().__init__()
        self.size, self.hop = size, hop
        self.register_buffer("window", torch.hann_window(size) * 4 / (math.sqrt(3) * size), persistent=False)

    def forward(self, audio: Tensor) -> Tensor:
        half = self.size // 2
        return torch.fft.rfft(
            F.pad(audio, (half, half - self.hop)).unfold(1, self.size, self.hop) * self.window
        )

    def inverse(self, spectrum: Tensor) -> Tensor:
        # torch.istft checks its window on the host, which would stall a GPU at every call.
        frames = torch.fft.irfft(spectrum, self.size)
        return self._overlap(frames) / self._overlap(self.window.expand(1, *frames.shape[1:]))

    def _overlap(self, frames: Tensor) -> Tensor:
        """Windowed, and added up."""
        count, parts = frames.shape[1], self.size // self.hop
        total = frames.new_zeros(len(frames), count + parts, self.hop)
        for index, part in enumerate(frames.split(self.hop, dim=2)):
            total[:, index : index + count].addcmul_(part, self.window.view(parts, -1)[index])
        return total[:, parts // 2 : parts // 2 + count].flatten(1)


class Spectra(nn.Module):
    top_bands: Tensor
    quick_bands: Tensor
    frequencies: Tensor  # in Hz, of each value in a frame

    def __init__(self) -> None:
        super().__init__()
        self.fine = Stft(FINE_WINDOW, HOP)
        self.quick = Stft(QUICK_WINDOW, QUICK_HOP)
        last = FINE_WINDOW // 2
        centres = FINE_BINS * (last / FINE_BINS) ** torch.linspace(0, 1, TOP_BANDS)
        quick = _triangles(torch.tensor(QUICK_CENTRES).float(), torch.arange(QUICK_WINDOW // 2 + 1))
        self.register_buffer("top_bands", _triangles(centres, torch.arange(FINE_BINS, last + 1)), False)
        self.register_buffer("quick_bands", quick, False)
        fine_hz = torch.cat([torch.arange(FINE_BINS), centres]) * RATE / FINE_WINDOW
        quick_hz = torch.tensor(QUICK_CENTRES).repeat(HOP // QUICK_HOP) * RATE / QUICK_WINDOW
        self.register_buffer("frequencies", torch.cat([fine_hz, quick_hz]), False)

    def analyse(self, audio: Tensor) -> Tensor:
        """[batch, samples] to natural-log amplitudes, [batch, samples / HOP, FRAME_SIZE]."""
        power = _power(self.fine(audio))
        top = power[..., FINE_BINS:] @ self.top_bands.T / self.top_bands.sum(1)
        envelopes = self._envelopes(self.quick(audio)).reshape(*power.shape[:2], -1)
        return 0.5 * (torch.cat([power[..., :FINE_BINS], top, envelopes], 2) + FLOOR**2).log()

    def synthesise(self, frames: Tensor, noise: Tensor) -> Tensor:
        """The inverse of `analyse`. `noise` is unit white noise as long as the audio."""
        amplitude = (frames.clamp(max=2).exp() - FLOOR).clamp(min=0)
        fine, top, envelopes = amplitude.tensor_split([FINE_BINS, SPECTRUM_SIZE], dim=2)
        envelopes = envelopes.reshape(len(frames), -1, len(QUICK_CENTRES)).square()

        # Peaks become steady partials and the rest becomes real noise, which then does not ring.
        hiss = self.fine(noise) * math.sqrt(FINE_WINDOW / 2)
        peaks = frames[..., :FINE_BINS].detach()  # gradients pass through amplitudes, and not phases
        tonal = _tonal_share(peaks)
        partials = torch.polar(tonal.sqrt(), _partial_phases(peaks, hiss[:, :1, :FINE_BINS]))
        low = fine * (partials + (1 - tonal).sqrt() * hiss[..., :FINE_BINS])
        spectrum = torch.cat([low, (top @ self.top_bands) * hiss[..., FINE_BINS:]], 2)
        wanted = (_power(spectrum) + 1e-24).sqrt()

        for round_ in range(ROUNDS):
            audio = self._shape(self.fine.inverse(spectrum), envelopes)
            if round_ == ROUNDS - 1:
                break
            for step in range(PHASE_STEPS):  # Griffin and Lim's projection
                spectrum = self.fine(self.fine.inverse(spectrum.detach()) if step else audio.detach())
                gain = wanted * _power(spectrum).add_(1e-24).rsqrt_()
                spectrum = torch.complex(spectrum.real * gain, spectrum.imag * gain)
        return audio

    def _envelopes(self, quick: Tensor) -> Tensor:
        power = (_power(quick) @ self.quick_bands.T).mT
        parts = zip(power.tensor_split([LOW_BANDS], 1), (LOW_HOLD, HIGH_HOLD), strict=True)
        return torch.cat([F.max_pool1d(F.pad(part, (hold - 1, 0)), hold, 1) for part, hold in parts], 1).mT

    def _shape(self, audio: Tensor, envelopes: Tensor) -> Tensor:
        """Bring each band of `audio` to its envelope, which removes the smear before an attack."""
        quick = self.quick(audio)
        gain = ((envelopes + 1e-24) / (self._envelopes(quick) + FLOOR**2)).sqrt().clamp(max=4)
        return self.quick.inverse(quick * (gain @ self.quick_bands))


def _tonal_share(log_amplitude: Tensor) -> Tensor:
    """From 0 to 1: how clearly the peak next to each bin stands above the valleys around it."""
    peak = F.max_pool1d(log_amplitude, 3, 1, 1)
    valley = -F.max_pool1d(-log_amplitude, 9, 1, 4)
    return ((peak - valley - 0.25) / 0.5).clamp(0, 1)


def _partial_phases(log_amplitude: Tensor, start: Tensor) -> Tensor:
    """Phases in which every bin turns with its nearest peak, at that peak's own frequency."""
    bins = torch.arange(log_amplitude.shape[2], device=log_amplitude.device)
    padded = F.pad(log_amplitude, (1, 1), mode="replicate")
    left, right = padded[..., :-2], padded[..., 2:]
    peak = bins + torch.where(right > left, (right > log_amplitude).long(), -(left > log_amplitude).long())
    for _ in range(2):
        peak = peak.gather(2, peak)
    offset = (0.5 * (left - right) / (left + right - 2 * log_amplitude).clamp(max=-1e-3)).clamp(-0.5, 0.5)
    turn = ((bins + offset) * (HOP / FINE_WINDOW)).gather(2, peak).frac()  # in cycles

    # phase[t, k] = phase[t - 1, peak[t, k]] + turn[t, k], solved for all t by doubling.
    span = 1
    while span < peak.shape[1]:
        later = peak[:, span:]
        turn[:, span:] += turn[:, :-span].gather(2, later)
        later.copy_(peak[:, :-span].gather(2, later))
        span *= 2
    return 2 * math.pi * turn.frac() + start.angle().expand_as(turn).gather(2, peak) + math.pi * (bins % 2)
