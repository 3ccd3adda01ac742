"""Input files for tests of chains: a 50 Hz tone, a delayed noise pair and an event table."""

import numpy as np
from scipy.io import wavfile

RATE = 1000
TIME = np.arange(4000) / RATE
CWT_POWER = "cwt tone.wav --values power"


def write_tone_inputs(directory):
    noise = np.random.default_rng(3).normal(size=(2, 4000))
    wavfile.write(directory / "tone.wav", RATE, np.cos(2 * np.pi * 50 * TIME) + 0.01 * noise[0])
    wavfile.write(directory / "pair.wav", RATE, np.stack([np.roll(noise[1], 7), noise[1]], 1))
    (directory / "events.csv").write_text("time,label\n0.5,go\n1.5,stop\n3,go\n")
