"""Which windows to read, with which queries. Polls, backfill and sampling are all this one step:
each clause has hours that it wants and spans that it has covered, and the difference is read.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from autonomic.actions import BACKFILL, POLL, Read
from autonomic.analysis.survey import Appraisal, Survey
from autonomic.analysis.timeline import Timeline
from autonomic.observation import Observation
from autonomic.planning.pacing import Pace, owed
from knowledge import times
from knowledge.query import Clause, Query
from knowledge.store.clauses import SEED, ClauseRecord
from knowledge.times import Span, Spans

FIRST_BITE = 40  # a cycle reads at most this, or twice what is held, before it looks again
LARGEST_BITE = 5_000


class Lot(NamedTuple):
    """A window, and the clauses that want it and lack it."""

    window: Span
    records: tuple[ClauseRecord, ...]
    posts: float  # expected


def reads(seen: Observation, surveyed: Survey, paced: Pace, *, exploring: bool) -> list[Read]:
    lots = _lots(seen, surveyed, paced)
    bite = min(max(FIRST_BITE, 2 * len(seen.corpus)), LARGEST_BITE)
    if paced.is_scarce:
        # While better clauses may still turn up, leave them their part.
        level = paced.fraction * (0.5 if exploring else 1)
        chosen = _sample(seen, surveyed.timeline, paced, lots, level, bite)
        reason = f"the budget reaches {paced.fraction:.0%} of the topic, so it is sampled in time"
    else:
        chosen, reason = _in_full(lots, bite), "these hours are worth reading and are unread"
    planned = []
    for lot, most in chosen:
        purpose = POLL if lot.window.end == seen.reach.end else BACKFILL
        bought = [found.record for found in surveyed.adopted if _is_bought(found.record, lot)]
        queries = list(pack(seen, [record.clause for record in lot.records]))
        if paced.is_scarce and len(queries) > 1:
            most = max(most // len(queries), 1)
        for query in queries:
            planned.append(Read(excluding(seen, query, bought), lot.window, most, purpose, reason))
    return planned


def _is_bought(record: ClauseRecord, lot: Lot) -> bool:
    """Whether all that the clause shares with the lot's clauses is held already.

    A probe negates the clauses adopted before it, read or not. Were they to negate it in turn,
    nobody would bring the posts that match both.
    """
    adopted_at = record.adopted_at or 0
    may_lack_them = (
        record.origin != SEED
        and lot.window.start < adopted_at
        and any((other.adopted_at or 0) <= adopted_at for other in lot.records)
    )
    return not may_lack_them and not times.without(lot.window, record.covered)


def pack(seen: Observation, clauses: Sequence[Clause]) -> Iterator[Query]:
    """The clauses in as few queries as the source's grammar and query length allow."""
    if seen.accepts(whole := seen.query(*clauses)):
        yield whole
        return
    batch: list[Clause] = []
    for clause in clauses:
        if batch and not seen.accepts(seen.query(*batch, clause)):
            yield seen.query(*batch)
            batch = []
        batch.append(clause)
    if batch:
        yield seen.query(*batch)


def excluding(seen: Observation, query: Query, others: Sequence[ClauseRecord]) -> Query:
    """The query without what the other clauses bring, as far as the source can say so."""
    terms = [record.clause.terms[0] for record in others if len(record.clause.terms) == 1]
    while terms and not seen.accepts(replace(query, without=tuple(terms))):
        terms = terms[: len(terms) * 2 // 3]
    return replace(query, without=tuple(terms))


def _lots(seen: Observation, surveyed: Survey, paced: Pace) -> list[Lot]:
    timeline = surveyed.timeline
    lacking = [(a, _lacking(seen, timeline, a, paced)) for a in surveyed.adopted]
    lacking = [(found, spans) for found, spans in lacking if spans]
    bounds = np.unique([bound for _, spans in lacking for span in spans for bound in span])
    if not len(bounds):
        return []
    lacks = np.array([np.searchsorted(np.ravel(s), bounds[:-1], "right") % 2 for _, s in lacking])
    posts = np.zeros(len(bounds) - 1)
    for (found, _), mine in zip(lacking, lacks, strict=True):
        density = found.margin.unread / np.maximum(1 - found.margin.read, 1e-6)
        posts += mine * np.diff(np.interp(bounds, timeline.edges, np.cumsum([0, *density])))
    lots = []
    for place, (start, end) in enumerate(pairwise(bounds.tolist())):
        records = tuple(lacking[row][0].record for row in np.flatnonzero(lacks[:, place]))
        if records:
            lots.append(Lot(Span(start, end), records, posts[place]))
    return lots


def _lacking(seen: Observation, timeline: Timeline, found: Appraisal, paced: Pace) -> Spans:
    turns = np.flatnonzero(np.diff(paced.wanted[found.record.key], prepend=0, append=0))
    moments = np.clip(timeline.edges[turns], seen.reach.start, _present(seen)).tolist()
    wanted = map(Span, moments[::2], moments[1::2])
    spans = tuple(part for span in wanted for part in times.without(span, found.record.covered))
    # Cycles follow each other at once, and the seconds between them are not worth a request.
    if spans and not seen.ended and spans[-1].start > seen.reach.end - seen.can.poll_waits[0] + 1:
        return spans[:-1]
    return spans


def _present(seen: Observation) -> float:
    """The end of a poll just made, or else of the reach. A backfill that stops there lies wholly
    in time that the other clauses have covered, so it can negate them and buy no post twice.
    """
    polled = min(seed.covered[-1].end if seed.covered else 0 for seed in seen.seeds)
    is_fresh = seen.reach.end - polled < min(seen.can.poll_waits[0], times.MINUTE)
    return max(polled, seen.reach.start) if is_fresh and not seen.ended else seen.reach.end


def _in_full(lots: list[Lot], bite: float) -> list[tuple[Lot, int]]:
    chosen = []
    # The present comes first; then the oldest, which will be the first to leave the look-back.
    for lot in [*lots[-1:], *lots[:-1]]:
        if bite > 0:
            chosen.append((lot, math.ceil(min(2 * lot.posts + FIRST_BITE, max(bite, FIRST_BITE)))))
            bite -= lot.posts
    return chosen


def _sample(
    seen: Observation, timeline: Timeline, paced: Pace, lots: list[Lot], level: float, bite: float
) -> list[tuple[Lot, int]]:
    """Pages spread over time so that each day comes up to the same share of its posts."""
    page = seen.page
    debt = owed(timeline, paced.volume, paced.unread, level)
    total = min(debt.sum(), bite)
    if seen.ended and level == paced.fraction and seen.purse.left <= bite and not seen.purse.rivals:
        total = seen.purse.left  # nothing is left to save for
    pages = int(min(total // page, max(20, total // seen.can.page_sizes[1])))
    if not pages or not lots:
        return _keep_in_touch(seen, lots)
    hourly = np.cumsum([0, *(debt + 1e-6 * paced.unread)]), np.cumsum([0, *paced.unread])
    windows = np.array([lot.window for lot in lots])
    due, unread = (np.diff(np.interp(windows, timeline.edges, sums)).ravel() for sums in hourly)
    debts = np.array([lot.posts for lot in lots]) * due / np.maximum(unread, 1e-9)
    # Windows are cut where equal parts of the debt end, and each gives its newest page.
    so_far = np.cumsum(debts + 1e-12)
    sizes = np.diff(np.linspace(0, int(total), pages + 1).astype(int))
    chosen: list[tuple[Lot, int]] = []
    for number, size in enumerate(sizes.tolist()):
        mark = so_far[-1] * (number + 0.75) / pages
        place = min(int(np.searchsorted(so_far, mark)), len(lots) - 1)
        lot, share = lots[place], 1 - (so_far[place] - mark) / (debts[place] + 1e-12)
        first, last = np.interp(lot.window, timeline.edges, hourly[0])
        end = math.ceil(np.interp(first + share * (last - first), hourly[0], timeline.edges))
        end = lot.window.end if lot.posts * share < size else min(end, lot.window.end)
        start = max([lot.window.start, *(earlier.window.end for earlier, _ in chosen[-1:])])
        if end > start:
            chosen.append((lot._replace(window=Span(start, end)), size))
    return chosen


def _keep_in_touch(seen: Observation, lots: list[Lot]) -> list[tuple[Lot, int]]:
    """With no counts, only a page now and then shows that the topic has surged again."""
    is_due = lots and lots[-1].window.end == seen.reach.end and lots[-1].window.length > times.DAY
    return [(lots[-1], seen.page)] if is_due and not seen.can.counts else []
