"""The loop on a simulated stream, beside the seed alone."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from sqlalchemy import select

import daemon
from console import logs
from console.desk.wording import Moment
from console.exports import Selection, records
from knowledge.errors import InputError
from knowledge.policies.policy import Budget, Policy
from knowledge.store import ledger, schema
from knowledge.store.database import FILE_NAME, Database
from managed.clock import VirtualClock
from managed.sources import simulated
from managed.sources.replay import ReplaySource

BUDGET = 3_000
SHOWN = ("adopted", "narrowed", "retired")


def demo(out: Path | None) -> None:
    if out and (out / FILE_NAME).exists():
        raise InputError(f"{out} already holds a store: choose another --out")
    logs.silence()
    console = Console(highlight=False, markup=False)
    console.print(
        f"A simulated stream: no post in it is real. A town floods, the talk drifts, and a second "
        f"flood looks much the same.\nThe tracker gets {simulated.SEED} and {BUDGET:,} reads.\n"
    )
    simulation = simulated.simulate()
    table = Table("", "Reads", "On-topic posts found", "Precision", "Recall")
    with TemporaryDirectory() as scratch, Progress(console=console, transient=True) as progress:
        bar = progress.add_task("Tracking", total=simulated.LAST - simulated.START)

        def show(clock: float, decisions: list[str]) -> None:
            progress.update(bar, completed=clock - simulated.START)
            for decision in decisions:
                console.print(
                    decision,
                    no_wrap=console.is_terminal,
                    overflow="ellipsis",
                    soft_wrap=not console.is_terminal,
                )

        ours = _run(simulation, "autonomic", out or Path(scratch, "ours"), show)
        alone = _run(simulation, "seed-only", Path(scratch, "seed"), lambda *_: None)
    table.add_row("The seed alone", *alone)
    table.add_row("topictrack", *ours)
    console.print("", table)


def _run(
    simulation: simulated.Simulation,
    strategy: str,
    folder: Path,
    show: Callable[[float, list[str]], None],
) -> list[str]:
    """Track the simulated topic, and give the cells of its row in the table."""
    settings = {"topic": "demo", "seeds": [simulated.SEED], "strategy": strategy}
    policy = Policy.model_validate({**settings, "budget": Budget(reads=BUDGET)})
    clock, journal, told = VirtualClock(simulated.START), schema.journal.c, 0
    with closing(Database(folder, durable=False)) as database:
        loop = daemon.wire(policy, ReplaySource(simulation.posts, clock), database, clock)
        for _ in daemon.run_to_end(loop, clock):
            with database.read() as connection:
                news = select(schema.journal).where(journal.number > told, journal.event.in_(SHOWN))
                rows = connection.execute(news.order_by(journal.number)).all()
            told = max([told, *(row.number for row in rows)])
            show(
                clock.now,
                [f"{str(Moment(r.at))[5:]}  {r.event} {r.subject}: {r.reason}" for r in rows],
            )
        with database.read() as connection:
            delivered = {record["id"] for record in records(connection, Selection("demo"))}
            reads = ledger.spent_by_topic(connection, "demo").reads
    found = len(delivered & simulation.on_topic)
    precision, recall = found / max(len(delivered), 1), found / len(simulation.on_topic)
    return [f"{reads:,}", f"{found:,}", f"{precision:.2f}", f"{recall:.2f}"]
