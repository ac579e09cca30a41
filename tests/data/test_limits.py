import gzip
import subprocess
import sys

import pytest

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
from tfbivae.cli import main
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("piece", "cause"),
    [(b"1,a\n", "the limit here is 4.0 GB"), (b"aaaa", "longer than the limit")],
    ids=["rows", "one row"],
)
def test_32_gigabytes_of_text_are_refused_under_a_cap_of_four(tmp_path, piece, cause):
    path = tmp_path / "huge.csv.gz"
    path.write_bytes(gzip.compress(b"user,item\n2,b\n") + gzip.compress(piece * 250_000) * 32_000)
    command = [sys.executable, "-c", CAPPED, "train", path, "--out", tmp_path / "model"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1), result.stderr
    assert cause in result.stderr
