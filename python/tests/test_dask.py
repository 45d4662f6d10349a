"""A real scheduler and two worker processes on loopback."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client

import wiretell


@pytest.fixture
def cluster(tmp_path):
    common = ["--host", "127.0.0.1", "--scheduler-file", tmp_path / "scheduler.json", "--no-dashboard"]
    roles = [["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"]]
    roles += [["worker", "--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0"]] * 2
    processes = [subprocess.Popen([sys.executable, "-m", "dask", *role, *common], cwd=tmp_path) for role in roles]
    try:
        with Client(scheduler_file=tmp_path / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_study_outlives_a_killed_worker(cluster, visits, tmp_path):
    (client, worker), study = cluster, tmp_path / "grid.toml"
    grid = "attacks = ['kfp', 'cumul']\ndefenses = ['front', 'tamaraw']\nseeds = [0, 1, 2, 3]"
    study.write_text(f"task = 'sites'\npaths = ['{visits}']\n{grid}")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(wiretell.study, study, client=client)
        while not running.done() and not (all(client.processing().values()) and any(tmp_path.glob("*/cells/*.cell"))):
            time.sleep(0.01)
        assert not running.done()
        worker.kill()
        shared = running.result(timeout=600)
    assert len(client.nthreads()) == 1 and len(shared["means"]) == 6
    assert shared == wiretell.study(study, out=tmp_path / "local")
