"""Send stored requests, and print the mean milliseconds that one took: `replay_client.py REQUESTS [vcr]`.

The file has a request on each line, and an empty line between runs. With `vcr`, they go through vcrpy.
"""

import os
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import urllib3


def cassette(run_number):
    """vcrpy compares a request with all of its cassette, so it gets its best case: one for each run."""
    if "vcr" not in sys.argv[2:]:
        return nullcontext()
    import vcr

    return vcr.use_cassette(f"{run_number}.json", match_on=["uri", "raw_body"], serializer="json")


def main():
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    seconds = []
    for run_number, requests in enumerate(Path(sys.argv[1]).read_bytes().split(b"\n\n")):
        with cassette(run_number):
            pool = urllib3.PoolManager()
            for body in requests.splitlines():
                began = time.perf_counter()
                answer = pool.request("POST", url, body=body)
                seconds.append(time.perf_counter() - began)
                assert answer.status == 200 and b"choices" in answer.data
    print(sum(seconds) / len(seconds) * 1000)


if __name__ == "__main__":
    main()
