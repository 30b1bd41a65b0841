import os
import threading

import pytest
from kit import bmt_table

import minimed

CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="needs Linux and two cores")


def test_a_run_that_only_waits_keeps_to_one_core_and_gives_the_others_back(serve):
    caller, during = threading.get_native_id(), set()
    server = serve(lambda seen: during.add(len(os.sched_getaffinity(caller))) or "A")
    minimed.evaluate("shc_bmt", "openai/m", data=bmt_table(2), base_url=server.url)
    assert (during, os.sched_getaffinity(0)) == ({1}, CORES)


def test_a_users_model_and_metric_have_every_core(serve):
    def model(prompt):
        return str(len(os.sched_getaffinity(0)))

    def cores(instance, reply):
        return len(os.sched_getaffinity(0))

    assert minimed.evaluate("shc_bmt", model, data=bmt_table(1)).instances[0].response == str(len(CORES))
    server = serve(lambda seen: "A")
    run = minimed.evaluate("shc_bmt", "openai/m", data=bmt_table(1), base_url=server.url, metrics=[cores])
    assert run.instances[0].scores["cores"] == len(CORES)
