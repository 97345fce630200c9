"""Real daemons that share a store, and what one of them may suffer."""

import pytest

from benchmarks.takeover import take_over


@pytest.mark.parametrize("fault", ["killed", "frozen", "cut off", "server crash"])
def test_no_post_is_lost_or_billed_twice(postgres, tmp_path, fault):
    found = take_over(postgres, tmp_path, fault, hurried=True)
    assert (found.lost, found.duplicated) == (0, 0)
    assert found.due == found.billed <= found.booked
