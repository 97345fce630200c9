"""A policy made of what was typed on the command line or in a form, where no file has lines."""

from collections.abc import Mapping

from pydantic import ValidationError

from knowledge.errors import InputError
from knowledge.policies.policy import Policy


def typed_policy(settings: Mapping[str, object], **options: str) -> Policy:
    """`options` names, by a policy's key, the option that a refusal is to blame."""
    try:
        return Policy.model_validate(settings)
    except ValidationError as faults:
        fault = faults.errors()[0]
        blamed = [options[key] for key in options if key in fault["loc"][:1]]
        raise InputError(": ".join([*blamed, fault["msg"].removeprefix("Value error, ")])) from None
