"""With every setting given, a job has the bits that release 0.2.0 gave it."""

import json
import runpy

import pytest
from helpers import ROOT

WRITER = runpy.run_path(ROOT / "tests" / "data" / "write_bits.py")
DIGESTS = {int(n): digest for n, digest in json.loads(WRITER["FILE"].read_text()).items()}


@pytest.mark.parametrize("share", range(10))
def test_jobs_with_random_settings(backend, share):
    expected = {number: digest for number, digest in DIGESTS.items() if number % 10 == share}
    assert {number: WRITER["digest"](number, backend) for number in expected} == expected
