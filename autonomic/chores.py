"""Every chore. To add one, subclass `autonomic.chore.Chore` and list it here."""

from autonomic.chore import Chore
from autonomic.crawling import Crawling
from autonomic.discovering import Discovering
from autonomic.expiring import Expiring
from autonomic.publishing import Publishing
from autonomic.tidying import Purging, Retention
from autonomic.watching import Watching

CHORES: list[type[Chore]] = [
    Retention,
    Purging,
    Watching,
    Discovering,
    Crawling,
    Expiring,
    Publishing,
]
