"""The workload of bench_trials_process in MNE. Usage: mne_trials.py DIRECTORY JOBS"""

import sys
from pathlib import Path

import numpy as np
from mne.baseline import rescale
from mne.time_frequency import tfr_array_morlet

RATE = 128

directory = Path(sys.argv[1])
eeg = np.load(directory / "eeg.npy")
events = np.rint(RATE * np.loadtxt(directory / "events.csv", skiprows=1)).astype(int)
trials = np.stack([eeg[:, event - RATE : event + 2 * RATE] for event in events])
freqs = 40 * 2 ** (-np.arange(31) / 10)
power = tfr_array_morlet(
    trials, RATE, freqs, n_cycles=6, output="avg_power", n_jobs=int(sys.argv[2]), verbose="error"
)
times = np.arange(-RATE, 2 * RATE) / RATE
np.save(
    directory / "peer.npy", 10 * rescale(power, times, (-0.4, -0.1), "logratio", verbose="error")
)
