"""The monitors that a person may see, as they stand now."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.pages.histories import Histories, History
from dsdiff_ops.pages.host import Deployment, Host, RefusalError
from dsdiff_ops.pages.standing import Standing
from dsdiff_ops.publish.outbox import Pending, all_pending
from dsdiff_ops.store.folder import Folder


@dataclass(frozen=True)
class Listing:
    monitors: list[Standing]  # those that need a person first
    still_read: int  # histories that are not among them yet
    damage: list[str]  # in the outbox, where it cannot be told whose a record was

    def matching(self, words: str) -> list[Standing]:
        wanted = words.casefold().split()
        return [one for one in self.monitors if not wanted or all(map(_searched(one).__contains__, wanted))]


def counts(monitors: list[Standing]) -> Counter[str]:
    return Counter(one.group for one in monitors)


def _searched(monitor: Standing) -> str:
    texts = [monitor.history.name, monitor.title, *(one.title for one in monitor.concerns)]
    return " ".join([*texts, *(f"{one.id} {one.text}" for one in monitor.incidents)]).casefold()


def list_monitors(home: Folder, host: Host, histories: Histories, on_their_way: Collection[Pending]) -> Listing:
    known, still_read = histories.all(home)
    unsent, damage = _unsent(home, on_their_way)
    deployed = [(one, host.deployment(one)) for one in known]
    if not still_read:  # or those would pass for monitors that never ran
        deployed += [(History(name), one) for name, one in host.newcomers(known).items()]
    monitors = [_standing(host, *one, unsent) for one in deployed if host.may("read", one[1].dags)]
    if damage and not host.may("read", frozenset()):
        damage = ["A record of what is still to be sent is damaged."]
    return Listing(sorted(monitors, key=lambda one: one.order), still_read, damage)


def find_monitor(
    home: Folder, host: Host, histories: Histories, name: str, on_their_way: Collection[Pending] = ()
) -> tuple[Standing, Journal]:
    journal = Journal.of(home, name)
    if history := histories.one(journal) if name else None:
        deployment: Deployment | None = host.deployment(history)
    else:
        history, deployment = History(name), host.newcomers(histories.all(home)[0]).get(name)
    if deployment is None or not host.may("read", deployment.dags):
        raise RefusalError(404, "There is no such monitor, or you may not read its DAG.")
    return _standing(host, history, deployment, _unsent(home, on_their_way)[0]), journal


def _unsent(home: Folder, on_their_way: Collection[Pending]) -> tuple[dict[str, list[Pending]], list[str]]:
    (waiting, damage), by_monitor = all_pending(home), defaultdict(list)
    for pending in waiting:
        if pending not in on_their_way:
            by_monitor[pending.monitor].append(pending)
    return by_monitor, damage


def _standing(host: Host, history: History, deployment: Deployment, unsent: dict[str, list[Pending]]) -> Standing:
    now = datetime.now(UTC)
    asked = (
        one for one in history.questions if now < one.until and not one.settled_by(history.status.on_the_reference)
    )
    waiting = sorted((one for one in asked if not one.relayed and host.is_waiting(one)), key=lambda one: one.asked)
    return Standing(history, deployment, now, waiting, unsent.get(history.name, []))
