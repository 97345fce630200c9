"""The store's tables. Every change here needs a migration. Times are seconds since the epoch."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)

metadata = MetaData()
LONGEST_KEY = 2_000  # bytes of text in an indexed column: PostgreSQL takes little more
# SQLite numbers rows by itself only for the type INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")


def key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


topics = Table(
    "topics",
    metadata,
    key("topic"),
    required("policy", JSON),
    required("paused", Boolean),
    required("created_at", Double),
)

# A track is one topic on one source. Each has a loop of its own.
tracks = Table(
    "tracks",
    metadata,
    key("topic"),
    key("source"),
    required("platform"),
    required("credential"),
    required("began_at", Double),
    Column("cycled_at", Double),
    Column("due_at", Double),  # null when it has ended or is parked
    required("health"),  # ok, idle, retrying, parked, degraded, out of budget, paused or ended
    required("summary"),  # the last cycle's sentence
    required("memory", JSON),  # what else the loop carries between cycles
    Column("graph", JSON),  # the attribute-value graph, in networkx's node-link form
)

MAY_BE_A_COPY = text("NOT stands_alone")  # SQLite uses a partial index only for the same words
posts = Table(
    "posts",
    metadata,
    key("number", Serial),
    required("platform"),
    required("id"),
    required("created_at", Double),
    required("author_id"),
    Column("author_name", Text),
    required("text"),
    Column("language", Text),
    Column("repost_of", Text),
    Column("thread_id", Text),
    Column("url", Text),
    required("links", JSON),
    required("raw", LargeBinary),
    Column("paid_day", Integer),  # the UTC day, counted from the epoch, when it was last billed
    Column("deleted_at", Double),  # its content is gone, and must not be stored again
    Column("stands_alone", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("platform", "id", name="posts_once"),
    Index("possible_copies", "platform", "created_at", sqlite_where=MAY_BE_A_COPY),
    Index("reposts", "platform", "repost_of", sqlite_where=text("repost_of IS NOT NULL")),
    Index("erased", "deleted_at", sqlite_where=text("deleted_at IS NOT NULL")),
)

verdicts = Table(
    "verdicts",
    metadata,
    key("topic"),
    key("post", BigInteger),
    required("source"),
    required("created_at", Double),  # the post's, so that a topic is read in order with no join
    required("fetched_at", Double),
    required("clause"),  # the first that fetched it
    required("by_seed", Boolean),  # whether the seed alone would have
    Column("score", Double),  # null until it is judged
    required("relevant", Boolean),
    Column("quarantine", Text),
    Column("weight", Double),
    Index("verdicts_in_time", "topic", "created_at", "post"),
    Index("verdicts_by_clause", "topic", "clause", "created_at", sqlite_where=text("clause != ''")),
    Index("unjudged", "topic", "source", sqlite_where=text("score IS NULL")),
)
DELIVERED = verdicts.c.relevant & verdicts.c.quarantine.is_(None)

# Two counts of `verdicts` that triggers keep, so that a topic of any size is summed up at once.
# A kind is seed, expansion or imported (these are delivered), rejected, quarantined or erased.
volumes = Table(
    "volumes",
    metadata,
    key("topic"),
    key("hour", Integer),  # in which the posts were written, counted from the epoch
    key("kind"),
    required("posts", Integer),
    sqlite_with_rowid=False,
)

yields = Table(
    "yields",
    metadata,
    key("topic"),
    key("source"),
    key("clause"),  # the first that fetched the posts
    key("kind"),
    required("posts", Integer),
    sqlite_with_rowid=False,
)

fetches = Table("fetches", metadata, key("topic"), key("post", BigInteger), key("clause"))

clauses = Table(
    "clauses",
    metadata,
    key("topic"),
    key("source"),
    key("key"),
    required("clause"),  # with its negations
    required("state"),  # candidate, suggested, active or retired
    required("origin"),  # seed, pin, or how it was proposed
    required("proposed_at", Double),
    Column("adopted_at", Double),
    Column("retired_at", Double),
    required("covered", JSON),  # the spans in which every match was read: its cursor
    Column("counted", JSON),  # its last count
    required("held", Integer),  # posts in the working set that no earlier clause brings
    Column("precision", Double),  # the estimated share of those that are on the topic
)

query_versions = Table(
    "query_versions",
    metadata,
    key("topic"),
    key("version", Integer),
    required("source"),
    required("at", Double),
    required("clauses", JSON),
    required("reason"),
)

# One row a day for each purpose. A reservation is added before a request and corrected after it.
spend = Table(
    "spend",
    metadata,
    key("credential"),
    key("topic"),
    key("source"),
    key("day", Integer),
    key("purpose"),
    required("reads", BigInteger),
    required("dollars", Double),
    # Posts that came again on one day. They should be free, but no platform promises it, so
    # a credential's cap counts them too.
    required("repeat_reads", BigInteger),
    required("repeat_dollars", Double),
)

purchases = Table(
    "purchases",
    metadata,
    key("source"),
    key("key"),
    key("topic"),
    required("without", JSON),
    required("languages", JSON),
    required("reposts", Boolean),
    required("covered", JSON),  # the spans in which the topic holds every match
)

gaps = Table(
    "gaps",
    metadata,
    key("number", Serial),
    required("topic"),
    required("source"),
    required("start", Double),
    required("end", Double),
    required("cause"),
)

journal = Table(
    "journal",
    metadata,
    key("number", Serial),
    required("topic"),
    required("source"),  # empty when it concerns the whole topic
    required("at", Double),
    required("event"),
    required("subject"),
    required("reason"),
    required("details", JSON),
    Index("journal_by_topic", "topic", "number"),
    Index("journal_by_event", "topic", "event"),
    Index("journal_by_subject", "topic", "subject"),
)

quality = Table(
    "quality",
    metadata,
    key("topic"),
    key("source"),
    key("at", Double),
    required("precision", JSON),  # estimate, low, high
    required("recall", JSON),
    required("delivered", Integer),
    required("note"),  # says so when the evidence is thin
)

labels = Table(
    "labels",
    metadata,
    key("topic"),
    key("post", BigInteger),
    required("relevant", Boolean),
    # Posts drawn at random from the delivered set measure it; chosen ones teach. Never both.
    required("random", Boolean),
    required("at", Double),
)

# What the operator asked of a topic. Each track carries out, in order, those it has not seen.
orders = Table(
    "orders",
    metadata,
    key("number", Serial),
    required("topic"),
    required("at", Double),
    required("kind"),  # pin, unpin, ban, unban, accept, reject or rollback
    required("subject"),  # a clause; for a ban a term; for a rollback a version number
)

# Web pages that a topic's crawler has read. The two dates are those that a page states.
pages = Table(
    "pages",
    metadata,
    key("topic"),
    key("url"),
    required("title"),
    required("text"),
    Column("created_at", Double),
    Column("edited_at", Double),
    required("fetched_at", Double),
    required("score", Double),  # from 0 to 1: how close it is to the topic
)

# Every try at a page, in order, from which a crawl resumes. A visit outlives its page, so that a
# page that was archived or deleted is not fetched again.
visits = Table(
    "visits",
    metadata,
    key("topic"),
    key("number", Integer),
    required("url"),
    required("at", Double),
    required("fetched", Boolean),  # false where the page was never asked for
    Column("page", Text),  # the address at which its redirects ended; null if it was not read
    required("links", JSON),  # pairs of address and anchor
    Column("problem", Text),
    required("temporary", Boolean),  # whether the problem may pass
)

# The posts and accounts that a topic watches for engagement.
watches = Table(
    "watches",
    metadata,
    key("topic"),
    key("platform"),
    key("kind"),  # post or account
    key("subject"),  # the name in the policy, or else the id of `post`
    Column("post", BigInteger),  # for a popular account, one of its posts: no name is copied
    required("origin"),  # named, by a named account, or popular
    required("state"),  # watching, failing, ended, or passed over as not popular
    required("note"),  # why it fails, waits or has ended
    required("began_at", Double),
    Column("due_at", Double),  # null unless it is watching or failing
    required("covered", JSON),  # the spans in which an account's posts were read
    Index("watches_by_post", "post", "topic"),
    Index("watches_due", "topic", "platform", "due_at"),
)

readings = Table(
    "readings",
    metadata,
    key("post", BigInteger),
    key("topic"),
    key("at", Double),
    required("comments", BigInteger),
    required("reposts", BigInteger),
    required("likes", BigInteger),
)

# A topic's sub-stories. Their sizes and first posts are read from `story_posts`.
stories = Table(
    "stories",
    metadata,
    key("topic"),
    key("story", Integer),
    required("found_at", Double),
    required("grew_at", Double),
    required("anchors", JSON),  # the numbers of its most typical posts, by which it is known
    required("keywords", JSON),  # pairs of term and voices, best first
    required("announced", Boolean),
)

# Every post that keyword discovery has taken.
story_posts = Table(
    "story_posts",
    metadata,
    key("number", Serial),
    required("topic"),
    required("post", BigInteger),
    required("voice", BigInteger),  # the post that it copies, or itself
    Column("story", Integer),
    UniqueConstraint("topic", "post", name="story_posts_once"),
    Index("story_members", "topic", "story", "voice"),
    Index("story_voices", "topic", "number", sqlite_where=text("voice = post")),
)

topic_keywords = Table(
    "topic_keywords",
    metadata,
    key("topic"),
    key("term"),
    required("rank", Integer),
    required("share", Double),  # of the topic's latest voices
)

outdated_runs = Table(
    "outdated_runs",
    metadata,
    key("number", Serial),
    required("topic"),
    required("rule"),  # its key
    required("label"),
    required("at", Double),
    required("action"),
    Column("archive", Text),
    required("dry_run", Boolean),
    required("complete", Boolean),
    required("outdated", Integer),
    required("actual", Integer),
    required("nodate", Integer),
    required("found", Integer),  # the outdated items that no earlier run of the rule dealt with
    Index("outdated_runs_by_rule", "topic", "rule"),
)

outdated_items = Table(
    "outdated_items",
    metadata,
    key("run", Integer),
    key("item"),  # a page's address, or a post's number
    required("section"),  # posts or pages
    required("field"),  # the one that made it outdated
    Column("last_day", Text),
    Index("outdated_items_by_item", "item"),
)

# What was moved or deleted. Triggers keep these out of `verdicts` and `pages`, whoever writes.
removed_items = Table("removed_items", metadata, key("topic"), key("item"))

# The posts whose news a topic's Kafka sink has yet to get. A message is made only when it is sent,
# so no text is copied here, and a post waits once however often it changes.
outbox = Table("outbox", metadata, key("topic"), key("post", BigInteger), sqlite_with_rowid=False)

# What the sink was last told of each post. A row goes when the post's tombstone is acknowledged.
published = Table(
    "published",
    metadata,
    key("topic"),
    key("post", BigInteger),
    Column("verdict", Text),  # delivered, rejected or quarantined; null while that is in doubt
    Column("score", Double),
    sqlite_with_rowid=False,
)

service_state = Table("service_state", metadata, key("topic"), key("name"), required("value", JSON))

# A Mastodon server looks posts and accounts up only by its own numbers for them.
server_numbers = Table("server_numbers", metadata, key("server"), key("uri"), required("number"))

# How far each partition of a Kafka topic had got at a moment, which is in microseconds.
kafka_marks = Table(
    "kafka_marks", metadata, key("feed"), key("at", BigInteger), required("offsets", JSON)
)
