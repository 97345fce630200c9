"""Analyze: from an observation to verdicts, the graph and symptoms. It changes nothing."""

from dataclasses import dataclass, field

import networkx as nx
import numpy as np

from autonomic.observation import Observation
from autonomic.opinions import Opinions, combine, consult
from autonomic.proposals import Proposal, graph_of, propose
from autonomic.survey import Survey, survey, with_priced
from autonomic.weights import inclusion_weights
from knowledge.corpus import Floats, Mask

THRESHOLDS = {"precision": 0.75, "balanced": 0.45, "recall": 0.25}
STILL_HOPEFUL = 0.1  # a priced clause is appraised anew while its precision is above this


@dataclass(frozen=True)
class Analysis:
    survey: Survey
    scores: Floats  # each post's chance of being on the topic
    relevant: Mask
    weights: Floats  # NaN where unknown
    opinions: Opinions = field(default_factory=Opinions)
    graph: nx.Graph = field(default_factory=nx.Graph)
    proposals: tuple[Proposal, ...] = ()


def analyze(seen: Observation, earlier: Analysis | None) -> Analysis:
    taught, ruled = operator_labels(seen)
    surveyed = survey(seen, taught)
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
    scores = np.where(np.isnan(ruled), combine(surveyed, opinions), ruled)
    relevant = scores >= THRESHOLDS[seen.policy.lean]
    weights = inclusion_weights(seen, surveyed.timeline)
    return Analysis(surveyed, scores, relevant, weights, opinions, graph, tuple(proposals))


def operator_labels(seen: Observation) -> tuple[Floats, Floats]:
    """By post, NaN for none: the labels that may teach, and all of them, which decide verdicts."""
    taught, ruled = np.full((2, len(seen.corpus)), np.nan)
    for row in np.flatnonzero(np.isin(seen.corpus.numbers, list(seen.labels))):
        label = seen.labels[int(seen.corpus.numbers[row])]
        ruled[row] = label.relevant
        taught[row] = np.nan if label.random else label.relevant
    return taught, ruled
