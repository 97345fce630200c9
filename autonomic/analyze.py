"""Analyze: from an observation to verdicts, the graph and symptoms. It changes nothing."""

from dataclasses import dataclass, field

import networkx as nx
import numpy as np

from autonomic.analysis.census import inclusion_weights, reconcile
from autonomic.analysis.guard import Threats, inspect
from autonomic.analysis.opinions import Opinions, combine, consult
from autonomic.analysis.proposals import Proposal, graph_of, propose
from autonomic.analysis.quality import Quality, assess
from autonomic.analysis.survey import SEED_TRUST, Survey, survey, with_priced
from autonomic.observation import Observation
from knowledge.language.corpus import Floats, Mask

STILL_HOPEFUL = 0.1  # a priced clause is appraised anew while its precision is above this


@dataclass(frozen=True)
class Analysis:
    survey: Survey
    scores: Floats  # each post's chance of being on the topic
    relevant: Mask
    weights: Floats  # NaN where unknown
    threats: Threats
    opinions: Opinions = field(default_factory=Opinions)
    graph: nx.Graph = field(default_factory=nx.Graph)
    proposals: tuple[Proposal, ...] = ()
    quality: Quality | None = None


def analyze(seen: Observation, earlier: Analysis | None) -> Analysis:
    taught, ruled = operator_labels(seen)
    threats = inspect(seen, _trusted(seen, earlier), ruled == 1)
    known = np.where(threats.doubt > 0.1, SEED_TRUST * (1 - threats.doubt), np.nan)
    surveyed = reconcile(seen, survey(seen, np.where(np.isnan(taught), known, taught)))
    graph = graph_of(seen, surveyed)
    proposals = propose(seen, surveyed, graph)
    proposed = {proposal.clause.key for proposal in proposals}
    priced = (
        record
        for record in seen.clauses.values()
        if record.counted
        and (record.key in proposed or record.precision is None or record.precision > STILL_HOPEFUL)
    )
    surveyed = with_priced(surveyed, priced)
    opinions = earlier.opinions if earlier else Opinions()
    opinions = consult(surveyed, ~np.isnan(taught), opinions, final=seen.ended and seen.settled)
    guessed = combine(surveyed, opinions) * (threats.reasons == 0)
    threshold = seen.policy.threshold
    scores = np.where(np.isnan(ruled), guessed, ruled)
    untried = max((p.promise for p in proposals if p.clause.key not in seen.clauses), default=0)
    return Analysis(
        survey=surveyed,
        scores=scores,
        relevant=scores >= threshold,
        weights=inclusion_weights(seen, surveyed.timeline),
        threats=threats,
        opinions=opinions,
        graph=graph,
        proposals=tuple(proposals),
        quality=assess(seen, surveyed, opinions, guessed, threshold, ruled, untried),
    )


def _trusted(seen: Observation, earlier: Analysis | None) -> Floats:
    """Each post's say in the topic. New posts have none until the guard has looked at them."""
    if not earlier or earlier.survey.reference.corpus.generation != seen.corpus.generation:
        return survey(seen, np.full(len(seen.corpus), np.nan)).reference.says
    says = earlier.survey.reference.says
    return np.pad(says, (0, len(seen.corpus) - len(says)))


def operator_labels(seen: Observation) -> tuple[Floats, Floats]:
    """By post, NaN for none: the labels that may teach, and all of them, which decide verdicts."""
    taught, ruled = np.full((2, len(seen.corpus)), np.nan)
    for row in np.flatnonzero(np.isin(seen.corpus.numbers, list(seen.labels))):
        label = seen.labels[int(seen.corpus.numbers[row])]
        ruled[row] = label.relevant
        taught[row] = np.nan if label.random else label.relevant
    return taught, ruled
