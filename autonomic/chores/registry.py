"""Every chore. To add one, subclass `autonomic.chores.base.Chore` and list it here."""

from autonomic.chores.base import Chore
from autonomic.chores.crawling import Crawling
from autonomic.chores.discovering import Discovering
from autonomic.chores.expiring import Expiring
from autonomic.chores.publishing import Publishing
from autonomic.chores.tidying import Purging, Retention
from autonomic.chores.watching import Watching

CHORES: list[type[Chore]] = [
    Retention,
    Purging,
    Watching,
    Discovering,
    Crawling,
    Expiring,
    Publishing,
]
