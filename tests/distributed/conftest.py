import logging

import distributed
import pytest


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback. A test opens its own client, so that others have none."""
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as started:
        yield started
