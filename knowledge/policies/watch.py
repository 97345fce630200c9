"""The `watch` section of a policy."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationInfo, ValidatorFunctionWrapHandler

from knowledge.addresses import PLATFORMS, account_address, post_address
from knowledge.policies.section import Section, switched


def _three_weights(weights: tuple[float, ...]) -> tuple[float, ...]:
    if len(weights) != 3 or min(weights) < 0 or not any(weights):
        raise ValueError("give three weights, none negative and not all zero, such as [1, 1, 1]")
    return weights


Weights = Annotated[tuple[float, ...], AfterValidator(_three_weights)]


class Watch(Section):
    posts: tuple[str, ...] = Field(
        default=(), max_length=1_000, description="Posts to watch, by link or id."
    )
    accounts: tuple[str, ...] = Field(
        default=(),
        max_length=200,
        description="Authors and groups whose new posts to collect and watch, by link or handle.",
    )
    popular: int = Field(
        default=100,
        ge=0,
        description="Also watch on-topic posts with this many reactions. `0` for none.",
    )
    popular_posts: int = Field(
        default=3,
        ge=0,
        description="Also watch the authors of this many popular posts. `0` for none.",
    )
    most: int = Field(
        default=200,
        ge=1,
        le=10_000,
        description="The most popular posts watched at once on a network.",
    )
    share: float = Field(
        default=0.1, gt=0, le=1, description="The most of the budget that watching may spend."
    )
    rule: Literal["adaptive", "penza"] = Field(
        default="adaptive", description="When to poll and to stop: `adaptive` or `penza`."
    )
    alpha: Weights = Field(
        default=(1, 1, 1), description="The weights of comments, reposts and likes."
    )
    beta: Weights = Field(
        default=(0, 1, 1),
        description="For `penza`: the weights of accumulation, velocity and acceleration.",
    )
    gamma: float = Field(
        default=0.001,
        gt=0,
        lt=1,
        description="For `penza`: stop when the score falls below this share of its peak.",
    )
    every_minutes: float = Field(
        default=60, ge=1, description="For `penza`: the minutes between polls."
    )


def watch_in_policy(
    given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
) -> Watch | None:
    """Read the section, and its addresses by the networks that the policy has."""
    watch: Watch | None = validate(switched(given))
    if watch is None:
        return None
    sources = info.data["sources"].chosen if "sources" in info.data else ()
    platforms = {"bluesky" if name == "jetstream" else name for name in sources} or PLATFORMS
    posts = dict.fromkeys(post_address(typed, platforms) for typed in watch.posts)
    accounts = dict.fromkeys(account_address(typed, platforms) for typed in watch.accounts)
    return watch.model_copy(update={"posts": tuple(posts), "accounts": tuple(accounts)})
