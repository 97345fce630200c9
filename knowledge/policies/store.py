"""The `store` section of a policy. It says where the password is kept, and never holds it."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from knowledge.policies.section import Section
from knowledge.policies.sources import Variable
from knowledge.store.location import PASSWORD, Server, postgres_url


class Store(Section):
    url: Annotated[str, AfterValidator(postgres_url)] = Field(
        description="Such as `postgresql://user@host/database`, with no password. Required."
    )
    password_env: Variable = Field(
        default=PASSWORD,
        description="The environment variable, or the systemd credential, that holds the "
        "password. If the default is unset, `PGPASSWORD` and `~/.pgpass` apply.",
    )
    password_file: Path | None = Field(
        default=None, description="A file that holds the password, read instead of the variable."
    )

    @property
    def server(self) -> Server:
        return Server(self.url, self.password_env, self.password_file)
