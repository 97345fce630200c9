"""The checks that every source passes, but for look-ups and HTTP, which Kafka does not have."""

import pytest

from tests.doubles.kafka import KafkaDouble
from tests.sources import test_contract as contract
from tests.sources.stage import world


@pytest.mark.parametrize(
    "check",
    [
        contract.test_each_match_comes_once_and_nothing_else,
        contract.test_a_page_covers_only_what_has_been_returned,
        contract.test_a_run_resumes_from_its_coverage_without_its_token,
        contract.test_topics_can_share_a_source,
        lambda network, clock: contract.test_languages_and_reposts_are_filtered(network),
        lambda network, clock: contract.test_posts_arrive_whole(network),
    ],
)
def test_the_contract(check, stack, reopen, clock):
    double = stack.enter_context(KafkaDouble(world(), size=3))
    check((reopen(double), double), clock)
