"""Ways for a pass to end, for tests that have no worker."""

from label_studio_dav.store.jobs import JobKey
from label_studio_dav.store.lease import leased


def fail_a_pass(context, message):
    with leased(context.store.jobs, JobKey(1), only_if_due=False) as lease:
        lease.fail(message, retry=True)
