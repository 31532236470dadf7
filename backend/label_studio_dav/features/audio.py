"""Recordings as vectors: summaries of the mel spectrogram that do not depend on the sample rate."""

import io
from functools import lru_cache, partial

import numpy as np
import soundfile
from scipy import fft

from label_studio_dav.errors import InputError
from label_studio_dav.features.media import Encoder
from label_studio_dav.features.vectors import grouped_block

MAX_SECONDS = 20 * 60
MAX_SAMPLES = MAX_SECONDS * 48_000 * 2
_RATES = range(2_000, 384_001)
_FRAME_SECONDS = 0.032
_BANDS = 40
_TOP_HZ = 8_000
_RANGE = 1e-6  # of power, below a recording's loudest band; anything quieter is codec noise
_RHYTHM_HZ = np.geomspace(0.5, 32, 13)


def audio_encoder() -> Encoder:
    """Timbre, its variation, its course over time, rhythm and level."""
    widths = [len(part) for part in _summaries(np.ones((8, _BANDS)))]
    return Encoder(
        "audio summaries 1",
        sum(widths),
        lambda file: np.concatenate(_summaries(_spectrogram(file))),
        partial(grouped_block, widths=widths),
    )


def _spectrogram(file: bytes) -> np.ndarray:
    """Power by frame and mel band, decoded a few seconds at a time."""
    try:
        with soundfile.SoundFile(io.BytesIO(file)) as sound:
            _check_limits(sound)
            hop = round(_FRAME_SECONDS * sound.samplerate / 2)
            window, bank = _filters(sound.samplerate, 2 * hop)
            parts = []
            rest = np.empty(0, np.float32)
            while len(block := sound.read(2**20 // sound.channels, "float32", always_2d=True)):
                if not np.isfinite(block).all():
                    raise InputError("the recording holds samples that are not finite")
                rest = np.r_[rest, block.clip(-1e6, 1e6) @ np.full(sound.channels, 1 / sound.channels, np.float32)]
                if len(rest) >= len(window):
                    frames = np.lib.stride_tricks.sliding_window_view(rest, len(window))[::hop]
                    parts.append(np.abs(fft.rfft(frames * window)[:, : len(bank)]) ** 2 @ bank)
                    rest = rest[len(frames) * hop :]
    except soundfile.LibsndfileError:
        raise InputError("damaged, or not a recording in one of the formats WAV, FLAC, OGG, MP3, AIFF") from None
    if sum(map(len, parts)) < 4:
        raise InputError("the recording is shorter than a tenth of a second")
    return np.concatenate(parts)


def _check_limits(sound: soundfile.SoundFile) -> None:
    if sound.samplerate not in _RATES:
        raise InputError(f"the sample rate, {sound.samplerate} Hz, is not between {_RATES[0]:,} and {_RATES[-1]:,}")
    if sound.frames > MAX_SECONDS * sound.samplerate:
        raise InputError(f"the recording is over the limit of {MAX_SECONDS // 60} minutes")
    if sound.frames * sound.channels > MAX_SAMPLES:
        raise InputError(f"the recording is over the limit of {MAX_SAMPLES:,} samples")


@lru_cache(maxsize=8)
def _filters(rate: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A Hann window of unit sum, and triangular mel filters as frequencies by bands."""
    mels = np.log1p(fft.rfftfreq(size, 1 / rate) / 700) / np.log1p(_TOP_HZ / 700) * (_BANDS + 1)
    bank = (1 - np.abs(mels[mels < _BANDS + 1, None] - np.arange(1, _BANDS + 1))).clip(0)
    window = np.hanning(size)
    return (window / window.sum()).astype(np.float32), bank.astype(np.float32)


def _summaries(power: np.ndarray) -> list[np.ndarray]:
    peak = float(power.max()) + 1e-12
    bands = np.log(power / peak + _RANGE)
    loudness = np.sqrt(power.sum(axis=1) / peak) + 1e-6
    cepstrum = fft.dct(bands, norm="ortho")[:, :13]
    timbre = np.average(bands, axis=0, weights=loudness)
    variation = np.r_[np.sqrt(cepstrum.std(axis=0)), np.sqrt(np.abs(np.diff(cepstrum, axis=0)).mean(axis=0))]
    # Quarters of the sound rather than of the time, so that silence before and after does not shift them.
    heard = np.cumsum(loudness) / loudness.sum()
    quarters = loudness * (1.5 - 4 * np.abs(heard - np.arange(0.125, 1, 0.25)[:, None])).clip(1e-6, 1)
    course = quarters @ cepstrum[:, :8] / quarters.sum(axis=1, keepdims=True)
    beats = np.abs(fft.rfft(loudness / loudness.mean() - 1, norm="forward")) ** 2
    rhythm = np.histogram(fft.rfftfreq(len(loudness), _FRAME_SECONDS / 2), _RHYTHM_HZ, weights=beats)[0]
    level = np.array([np.log(len(power)), np.log(peak) / 4, np.log(loudness).std()])
    return [timbre - timbre.mean(), variation, (course - course.mean(axis=0)).ravel(), np.sqrt(rhythm.clip(0)), level]
