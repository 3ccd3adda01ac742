"""Limits on workload size, memory and threads, including those of a cgroup."""

import numpy as np
import pytest
from helpers import build_shim


@pytest.mark.parametrize(
    ("chain", "limit"),
    [
        ("stft long.npy --window 400000 --hop 1", "2^36"),
        ("cut long.npy --every 1 -o {segment}.npy", "limit is 100000"),
        ("coherence long.npy long.npy --significance 0.9 --surrogates 9000", "2^30"),
        ("pca tall.npy", "--axes time,channel"),
        ("eigs wide.mtx --count 300", "256 at most"),
    ],
)
def test_excessive_workload_is_rejected_with_limit(run_line, tmp_path, chain, limit):
    x = np.random.default_rng(7).normal(size=500000).astype("f4")
    np.save(tmp_path / "long.npy", x)
    np.save(tmp_path / "tall.npy", x.reshape(-1, 50))
    header = "%%MatrixMarket matrix coordinate real symmetric\n"
    (tmp_path / "wide.mtx").write_text(header + "400 400 1\n1 1 2\n")
    assert limit in run_line(chain, code=1).stderr


def test_joined_table_text_counts_toward_memory_limit(gsig, tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(0).normal(size=150_000))
    gsig("find", "a.npy", "--max-memory", "8M", "-o", "one.csv")
    assert "--max-memory" in gsig("find", "a.npy", "b.npy", "--max-memory", "8M", code=1).stderr


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/job/step\n",
            "sys/fs/cgroup/job/memory.max": "3000000\n",
            "sys/fs/cgroup/job/step/memory.max": "max\n",
            "sys/fs/cgroup/job/step/cpu.max": "50000 100000\n",
        },
        {
            "proc/self/cgroup": "4:memory:/job\n3:cpu,cpuacct:/job\n",
            "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "3000000\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        },
    ],
    ids=["v2", "v1"],
)
def test_memory_and_thread_limits_respect_cgroup(gsig, tmp_path, files, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    np.save(tmp_path / "x.npy", np.zeros(1 << 20))
    env = {
        "LD_PRELOAD": str(build_shim("file_shim", tmp_path)),
        "SHIM_ROOT": str(tmp_path),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    stderr = gsig("dwt", "x.npy", "-v", "--device", "cpu", env=env, code=1).stderr
    assert "threads: 1\n" in stderr
    assert "this machine or job leaves" in stderr
