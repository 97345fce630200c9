"""What every part of a policy is built from."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from knowledge.budget import Limit, Period


class Section(BaseModel):
    # An error never repeats what was typed, which may be a secret pasted in the wrong place.
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False
    )


def switched(given: Any) -> Any:
    """For a section, `true` takes every default, and `false` leaves it out."""
    return ({} if given else None) if isinstance(given, bool) else given


class Budget(Section):
    """`reads` or `dollars`, `per` day or month, or in total up to the policy's `end`."""

    reads: int | None = Field(default=None, gt=0, description="The most posts to read.")
    dollars: float | None = Field(default=None, gt=0, description="The most dollars to spend.")
    per: Period = Field(
        default="total", description="Each UTC `day`, each UTC calendar `month`, or in `total`."
    )

    @field_validator("dollars", mode="before")
    @classmethod
    def _without_sign(cls, given: Any) -> Any:
        return given.removeprefix("$") if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_one_unit(self) -> Self:
        if (self.reads is None) == (self.dollars is None):
            raise ValueError("give either `reads` or `dollars`")
        return self

    @property
    def limit(self) -> Limit:
        if self.dollars is not None:
            return Limit(self.dollars, "dollars", self.per)
        return Limit(self.reads or 0, "reads", self.per)
