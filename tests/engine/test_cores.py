import os
import threading

import pytest
from kit import bmt_table

import minimed

CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="needs Linux and two cores")


def test_a_run_leaves_every_core_to_its_caller_and_the_callbacks(serve):
    caller, during = threading.get_native_id(), set()
    server = serve(lambda seen: during.add(len(os.sched_getaffinity(caller))) or "A")

    def progress(*_):
        during.add(len(os.sched_getaffinity(0)))

    minimed.evaluate("shc_bmt", "openai/m", data=bmt_table(2), base_url=server.url, progress=progress)
    assert during == {len(CORES)}
