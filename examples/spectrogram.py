"""Plot the spectrogram of a WAV file, or of a rising sweep over a chord.

python examples/spectrogram.py [--wav FILE] [--output spectrogram.png]
"""

import argparse
import wave
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import tilewright as tw

WINDOW, HOP = 1024, 128


def sweep_over_chord(rate: int = 16000, seconds: float = 4) -> tuple[NDArray[Any], int]:
    t = np.arange(int(rate * seconds)) / rate
    sweep = np.sin(2 * np.pi * (200 * t + 150 * t**3))
    chord = sum(np.sin(2 * np.pi * pitch * t) for pitch in (440, 554.37, 659.26))
    return 0.2 * sweep + 0.25 * chord, rate


def read_wav(path: Path) -> tuple[NDArray[Any], int]:
    with wave.open(str(path)) as file:
        if file.getsampwidth() != 2 or file.getnframes() < WINDOW:
            raise SystemExit(f"{path}: needs at least {WINDOW} samples of 16 bits")
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        return samples.reshape(-1, file.getnchannels()).mean(axis=1) / 32768, file.getframerate()


def spectrogram(signal: NDArray[Any]) -> NDArray[Any]:
    """Decibels for each frame and frequency. One call transforms all the frames."""
    window = np.hanning(WINDOW)
    frames = np.lib.stride_tricks.sliding_window_view(signal, WINDOW)[::HOP]
    spectra = tw.fft.rfft((frames * window).astype(np.float32))
    return np.asarray(20 * np.log10(2 * np.abs(spectra) / window.sum() + 1e-9))


def main() -> None:
    parser = argparse.ArgumentParser(description="Plot a spectrogram.")
    parser.add_argument("--wav", type=Path, help="a 16-bit PCM file")
    parser.add_argument("--output", type=Path, default=Path("spectrogram.png"))
    options = parser.parse_args()
    signal, rate = read_wav(options.wav) if options.wav else sweep_over_chord()
    decibels = spectrogram(signal)

    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    extent = (0, len(signal) / rate, 0, rate / 2)
    image = axes.imshow(decibels.T, origin="lower", aspect="auto", extent=extent, vmin=-90, vmax=0)
    axes.set(xlabel="Time (s)", ylabel="Frequency (Hz)")
    figure.colorbar(image, label="dB")
    figure.savefig(options.output)

    loudest = tw.fft.rfftfreq(WINDOW, 1 / rate)[decibels.mean(axis=0).argmax()]
    print(f"Wrote {options.output}: {len(decibels)} frames, loudest near {loudest:.0f} Hz")


if __name__ == "__main__":
    main()
