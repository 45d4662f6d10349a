import _thread
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import polars
import pyarrow.parquet
import pytest
from conftest import command_json

import wiretell

EXAMPLES = Path(__file__).parents[2] / "examples"
PACKETS = """TIME,Size,eth.src,eth.dst,IP.src,IP.dst,IP.proto
1600000000,114,02:00:00:00:00:01,02:00:00:00:00:fe,192.168.1.2,8.8.8.8,6
1600000001,214,02:00:00:00:00:fe,02:00:00:00:00:01,8.8.8.8,192.168.1.2,6
"""


def test_an_audit_is_the_command_lines_and_shows_itself(visits):
    results = wiretell.audit("sites", visits, attacks="cumul", defenses=["front:n=50"], seed=3, bounds=True)
    words = "--attack cumul --defense front:n=50 --seed 3 --bounds".split()
    assert {**results, "command": ""} == {**command_json("audit", "sites", visits, *words), "command": ""}
    assert "front:n=50 leaves" in repr(results) and "front:n=50 leaves" in results.verdict
    assert results._repr_html_().startswith("<iframe") and "<svg" in pickle.loads(pickle.dumps(results)).html
    assert list(results.to_pandas()["attacker"]) == ["retrained", "retrained", "unaware"]


def test_tune_takes_a_budget(visits):
    tuning = wiretell.tune("sites", visits, max_bandwidth=3.0, max_delay=0, trials=3)["tuning"]
    assert tuning["budget"]["max_bandwidth"] == {"share": 3.0} and tuning["trials"] == 3


def test_mistakes_are_exceptions_and_problems_are_warnings(visits, tmp_path):
    with pytest.raises(wiretell.UsageError, match="did you mean `front`"):
        wiretell.audit("sites", visits, defenses="frnt")
    with pytest.raises(wiretell.UsageError, match="--split"):
        wiretell.audit("sites", visits, spilt="time")
    with pytest.raises(wiretell.InputError, match="nowhere"):
        wiretell.audit("sites", tmp_path / "nowhere")
    (tmp_path / "9-9").write_text("no trace")
    with pytest.warns(UserWarning, match="9-9"):
        wiretell.load("sites", [visits, tmp_path])


def test_other_threads_run_and_ctrl_c_stops_the_work(visits):
    # A shell starts its background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can only fire while the audit, which would take hours, has let go of the GIL.
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        wiretell.tune("sites", visits, max_delay="1s", trials=20_000)

    def is_idle():
        before = time.process_time()
        time.sleep(0.2)
        return time.process_time() - before < 0.02

    assert any(is_idle() for _ in range(300))


@pytest.mark.parametrize("what", ["packets", "flows", "traces", "features"])
def test_tables_are_the_command_lines(what, visits, tmp_path):
    source = visits
    if what in ("packets", "flows"):
        source = tmp_path / "capture.csv"
        source.write_text(PACKETS)
    command_json("extract", what, source, "-o", tmp_path / "table.parquet")
    allocated = pyarrow.total_allocated_bytes()
    table = getattr(wiretell, what)(source)
    assert pyarrow.total_allocated_bytes() == allocated, "Arrow has made a copy"
    table.validate(full=True)
    assert len(table) > 0 and table.to_pandas().equals(
        pyarrow.parquet.read_table(tmp_path / "table.parquet").to_pandas()
    )
    assert polars.DataFrame(table).shape == table.shape


def test_samples_arrive_as_arrays(visits):
    samples = wiretell.load("sites", visits)
    written = np.loadtxt(visits / samples.names[21])
    assert (len(samples.traces), samples.labels[21], len(set(samples.groups))) == (80, "1", 80)
    assert np.array_equal(samples.traces[21].times, written[:, 0])
    assert np.array_equal(samples.traces[21].sizes, written[:, 1] * 512)


@pytest.mark.parametrize(
    ("name", "shown"),
    [("new_defense", "echo leaves"), ("new_attack", "NearestTotals"), ("captures_to_frame", "3000")],
)
def test_the_examples_run(name, shown):
    assert (
        shown
        in subprocess.run([sys.executable, EXAMPLES / f"{name}.py"], capture_output=True, check=True, text=True).stdout
    )
