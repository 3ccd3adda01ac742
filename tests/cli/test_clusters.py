"""--shard, and the scripts in docs/clusters.md under the real launchers."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import read_files, require_program
from PIL import Image

TESTS = Path(__file__).resolve().parents[1]
PAGE = TESTS.parent / "docs" / "clusters.md"
TIMEOUT_SECONDS = 120
SKIP_EXIT_CODE = 77
FRAME_COUNT = 13
DENOISE = ["dwt", "frames/", "then", "threshold", "--rule", "bayes", "then", "idwt"]
DETECT_SPOTS = ["conv", "frames/", "-k", "gauss:2", "then", "regions", "--above", "40"]
SHARD_COMMAND = "convert frames/ -o share-{shard}/{}.npy --shard"

# Restricts Open MPI to loopback, and allows oversubscription and running as root.
OPEN_MPI_SETTINGS = {
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


@pytest.fixture(autouse=True)
def frames(tmp_path, monkeypatch):
    """Writes frames with one spot each, and clears inherited launcher variables."""
    for name in list(os.environ):
        if name.startswith(("SLURM", "SBATCH", "SRUN", "OMPI", "PMI", "MPI", "ENVIRONMENT")):
            monkeypatch.delenv(name)
    (tmp_path / "frames").mkdir()
    rng = np.random.default_rng(1)
    for number in range(1, FRAME_COUNT + 1):
        pixels = rng.integers(0, 20, (40, 48), np.uint8)
        pixels[10:18, 2 * number : 2 * number + 8] = 200
        Image.fromarray(pixels).save(tmp_path / "frames" / f"{number}.png")


@pytest.fixture
def run_shell(gsig, tmp_path):
    """Returns a function that runs a script with gsig on PATH and returns its stdout."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "gsig").symlink_to(gsig.path)
    settings = OPEN_MPI_SETTINGS | {
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
        "PARALLEL_HOME": str(tmp_path),
    }

    def call(script):
        process = subprocess.run(
            ["sh", "-ec", script],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | settings,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    return call


@pytest.fixture(scope="module")
def cluster():
    # pytest's temporary paths exceed the length limit of a Unix socket path.
    with tempfile.TemporaryDirectory() as directory:
        script = TESTS / "slurm.sh"
        process = subprocess.run(
            [script, "start", directory], capture_output=True, text=True, check=False
        )
        if process.returncode == SKIP_EXIT_CODE:
            pytest.skip(process.stderr.strip())
        assert process.returncode == 0, process.stderr
        yield f"{directory}/slurm.conf"
        subprocess.run([script, "stop", directory], check=True)


@pytest.fixture
def submit_jobs(cluster, run_shell, tmp_path, monkeypatch):
    """Returns a function that runs a submit script, waits for the jobs and returns their logs."""
    monkeypatch.setenv("SLURM_CONF", cluster)

    def call(script):
        run_shell(script)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while queue := run_shell("squeue --noheader"):
            assert time.monotonic() < deadline, queue
            time.sleep(0.1)
        return "".join(log.read_text() for log in sorted(tmp_path.glob("slurm-*.out")))

    return call


def read_doc_scripts(heading):
    section = PAGE.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def read_shard_assignments(directory):
    """Returns the frame numbers that SHARD_COMMAND assigned to each shard."""
    return {
        int(shard_directory.name.removeprefix("share-")): sorted(
            int(path.stem) for path in shard_directory.iterdir()
        )
        for shard_directory in directory.glob("share-*")
    }


def get_expected_assignments(count, numbers=None):
    return {i: list(range(i, FRAME_COUNT + 1, count)) for i in numbers or range(1, count + 1)}


def assert_matches_one_run(gsig, name, command):
    gsig(*command, "-o", f"{name}-alone/", "--to", "png")
    expected = read_files(gsig.directory / f"{name}-alone")
    assert len(expected) == FRAME_COUNT
    assert read_files(gsig.directory / name) == expected


def assert_table_matches_one_run(gsig, failures=0):
    header, *rows = gsig(*DETECT_SPOTS, code=failures).stdout.decode().splitlines()
    joined = (gsig.directory / "spots.csv").read_text().splitlines()
    assert len(rows) == FRAME_COUNT
    assert (joined[0], sorted(joined[1:])) == (header, sorted(rows))
    reports = [path.read_text().splitlines() for path in gsig.directory.glob("report-*.jsonl")]
    assert len(reports) == 4
    assert sum(map(len, reports)) == FRAME_COUNT + failures


def add_damaged_frame(directory):
    (directory / "frames" / "0.png").write_bytes(
        (directory / "frames" / "1.png").read_bytes()[:100]
    )


def make_open_mpi_env(rank, size):
    return {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": str(size)}


def make_slurm_task_env(rank, size):
    return {"SLURM_PROCID": str(rank), "SLURM_NTASKS": str(size)}


def make_slurm_array_env(task, first, last, step, count):
    values = {"ID": task, "MIN": first, "MAX": last, "STEP": step, "COUNT": count}
    return {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in values.items()}


BATCH_SCRIPT_ENV = make_slurm_task_env(0, 8) | {"ENVIRONMENT": "BATCH"}
STEP_ENV = BATCH_SCRIPT_ENV | {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}


def test_shards_process_every_input_once(gsig, tmp_path):
    for number in (1, 2, 3):
        gsig(*SHARD_COMMAND.split(), f"{number}/3")
    assert read_shard_assignments(tmp_path) == get_expected_assignments(3)


@pytest.mark.parametrize("text", ["0/4", "5/4", "1/0", "1", "1/", "/4", "-1/4", "1/4x", "", "all"])
def test_malformed_shard_is_rejected(gsig, text):
    assert "I from 1 to N" in gsig.expect_error(*SHARD_COMMAND.split(), text, code=2)


@pytest.mark.parametrize(
    ("env", "number", "count"),
    [
        pytest.param(make_open_mpi_env(2, 4), 3, 4, id="Open MPI"),
        pytest.param({"PMI_RANK": "1", "PMI_SIZE": "5"}, 2, 5, id="MPICH"),
        pytest.param(make_slurm_task_env(2, 3), 3, 3, id="Slurm's rank alone"),
        pytest.param(STEP_ENV, 2, 2, id="a step smaller than its job"),
        pytest.param(STEP_ENV | make_open_mpi_env(3, 5), 4, 5, id="mpirun inside Slurm"),
        pytest.param(
            BATCH_SCRIPT_ENV | make_slurm_array_env(0, 0, 3, 1, 4), 1, 4, id="array from 0"
        ),
        pytest.param(
            BATCH_SCRIPT_ENV | make_slurm_array_env(30, 10, 40, 10, 4), 3, 4, id="array in steps"
        ),
        pytest.param(STEP_ENV | make_slurm_array_env(2, 1, 3, 1, 3), 4, 6, id="srun in an array"),
        pytest.param(
            make_open_mpi_env(0, 2) | make_slurm_array_env(3, 1, 3, 1, 3),
            5,
            6,
            id="mpirun in an array",
        ),
    ],
)
def test_auto_shard_reads_launcher_environment(gsig, tmp_path, env, number, count):
    gsig(*SHARD_COMMAND.split(), "auto", env=env)
    assert read_shard_assignments(tmp_path) == get_expected_assignments(count, [number])


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ({}, "needs mpirun, srun or a Slurm job array"),
        (BATCH_SCRIPT_ENV, "runs only once"),
        (make_open_mpi_env(4, 4), "OMPI_COMM_WORLD_SIZE is only 4"),
        (make_open_mpi_env("one", 4), "OMPI_COMM_WORLD_RANK is 'one'"),
        (make_open_mpi_env(0, 0), "OMPI_COMM_WORLD_SIZE is '0'"),
        (make_slurm_task_env(0, 2) | {"SLURM_LOCALID": "-1"}, "SLURM_LOCALID is '-1'"),
        ({"PMI_RANK": "0"}, "PMI_SIZE, which is not set"),
        (make_slurm_array_env(2, 1, 5, 1, 3), "evenly spaced"),
        (make_slurm_array_env(2, 1, 5, 2, 3), "evenly spaced"),
    ],
)
def test_auto_shard_rejects_ambiguous_environment(gsig, tmp_path, env, reason):
    assert reason in gsig.expect_error(*SHARD_COMMAND.split(), "auto", env=env, code=2)
    assert read_shard_assignments(tmp_path) == {}


@require_program("parallel")
def test_gnu_parallel_examples_match_single_run(gsig, run_shell):
    shards, sweep = read_doc_scripts("GNU parallel")
    run_shell(shards)
    assert_matches_one_run(gsig, "clean", DENOISE)
    run_shell(sweep)
    for sigma in (1, 2, 4):
        assert_matches_one_run(gsig, f"blur-{sigma}", ["conv", "frames/", "-k", f"gauss:{sigma}"])


@require_program("mpirun")
@pytest.mark.parametrize("failures", [0, 1])
def test_open_mpi_example_matches_single_run(gsig, run_shell, tmp_path, failures):
    if failures:
        add_damaged_frame(tmp_path)
    [script] = read_doc_scripts("Open MPI")
    run_shell(script)
    assert_table_matches_one_run(gsig, failures)


def test_slurm_array_example_matches_single_run(gsig, submit_jobs):
    [script] = read_doc_scripts("Slurm job array")
    submit_jobs(script)
    assert_matches_one_run(gsig, "clean", DENOISE)


def test_srun_example_continues_after_failed_input(gsig, submit_jobs, tmp_path):
    add_damaged_frame(tmp_path)
    [script] = read_doc_scripts("Slurm with srun")
    assert "frames/0.png" in submit_jobs(script)
    assert_table_matches_one_run(gsig, failures=1)


@pytest.mark.parametrize(
    ("options", "launcher", "count"),
    [
        ("--array=2-8:3 --ntasks=2", "", 3),
        ("--array=1-3 --ntasks=2", "srun", 6),
        ("--ntasks=4", "srun --ntasks=3", 3),
        pytest.param("--ntasks=3", "mpirun --bind-to none", 3, marks=require_program("mpirun")),
    ],
)
def test_slurm_job_covers_every_input_once(submit_jobs, tmp_path, options, launcher, count):
    log = submit_jobs(f"sbatch {options} --wrap '{launcher} gsig {SHARD_COMMAND} auto'")
    assert read_shard_assignments(tmp_path) == get_expected_assignments(count), log


@pytest.mark.parametrize(("launcher", "count"), [("", 4), ("srun", 8)])
def test_array_submitted_from_step_covers_every_input(submit_jobs, tmp_path, launcher, count):
    job = f"sbatch --array=1-4 --ntasks=2 --wrap '{launcher} gsig {SHARD_COMMAND} auto'"
    (tmp_path / "submit.sh").write_text(f'[ "$SLURM_PROCID" != 0 ] || {job}')
    log = submit_jobs("srun --ntasks=4 sh submit.sh")
    assert read_shard_assignments(tmp_path) == get_expected_assignments(count), log
    assert f"shard 2/{count} takes" in log


def test_job_with_inherited_mpi_rank_is_rejected(submit_jobs, tmp_path):
    log = submit_jobs(
        f"PMI_RANK=0 PMI_SIZE=4 sbatch --array=1-2 --wrap 'gsig {SHARD_COMMAND} auto'"
    )
    assert "PMI_RANK from the shell" in log
    assert read_shard_assignments(tmp_path) == {}


@pytest.mark.parametrize(
    ("options", "reason"), [("--ntasks=4", "runs only once"), ("--array=1,2,5", "evenly spaced")]
)
def test_slurm_job_that_would_miss_inputs_is_rejected(submit_jobs, tmp_path, options, reason):
    assert reason in submit_jobs(f"sbatch {options} --wrap 'gsig {SHARD_COMMAND} auto'")
    assert read_shard_assignments(tmp_path) == {}
