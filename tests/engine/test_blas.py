"""BLAS's thread count belongs to the process, so this runs in one of its own."""

import os
import subprocess
import sys

PROGRAM = """
from concurrent.futures import ThreadPoolExecutor
import numpy, threadpoolctl
from epitomize import Summarizer
from epitomize.streaming import swap

def counts():
    return {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"}

def summarize(count):
    stream = Summarizer(5)
    stream.add(numpy.random.default_rng(0).random((count, 2)))
    stream.summary()

before, during, scan = counts(), set(), swap.scan
swap.scan = lambda *given: during.update(counts()) or scan(*given)
summarize(3000)
print(during, counts() == before)
swap.scan = scan
with ThreadPoolExecutor(3) as pool:
    list(pool.map(summarize, range(1000, 60_000, 1000)))
    print(counts() == before)
    with threadpoolctl.threadpool_limits(1):
        print(counts())
"""


def test_blas_has_one_thread_during_a_call_and_is_the_callers_again_after_calls_that_overlap():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["{1}", "True", "True", "{1}"]
