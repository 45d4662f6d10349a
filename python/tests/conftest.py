import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

COMMAND = str(Path(sys.executable).with_name("wiretell"))


def command_json(*words):
    return json.loads(subprocess.run([COMMAND, *map(str, words), "--json"], capture_output=True, check=True).stdout)


@pytest.fixture(scope="session")
def visits(tmp_path_factory):
    """Four pages of 20 visits, which differ in their length and in how much answers each request."""
    folder, rng = tmp_path_factory.mktemp("visits"), np.random.default_rng(0)
    for page in range(4):
        for visit in range(20):
            count = 60 + 20 * page + visit % 5
            times = np.cumsum(rng.exponential(0.02, count))
            sizes = np.where(np.arange(count) % (3 + page) == 0, 1, -1)
            np.savetxt(folder / f"{page}-{visit}", np.c_[times - times[0], sizes], fmt="%.6f\t%d")
    return folder
