"""An MLflow run's description: what replaced it or what it replaces, what was decided, and its summary."""

from typing import Any

from dsdiff_ops.model import UNNAMED, Decision, Entry
from dsdiff_ops.monitor.journal import Journal
from dsdiff_ops.publish.experiment import DESCRIPTION, LONGEST_TAG, Experiment
from dsdiff_ops.publish.late_labels import later_word
from dsdiff_ops.publish.links import monitor_page
from dsdiff_ops.publish.logged import Logged, Replaced
from dsdiff_ops.publish.standing import Standings, run_name
from dsdiff_ops.report.presenting import republished
from dsdiff_ops.report.render import as_markdown_text
from dsdiff_ops.runner import Run
from dsdiff_ops.runner.retention import is_pruned

_MOST_REPLACED = 5
_CUT = "… The rest is in report.html."


def _review_of(run: Run, entry: Entry, journal: Journal) -> list[str]:
    """What people decided about this run, the latest first."""
    decisions = [one for one in journal.decisions if one.run == run.identity]
    undone = {one.undoes: one for one in decisions}

    def line(decision: Decision) -> str:
        seen = decision.sighting and republished(entry, decision.sighting, journal.redaction())
        about = f" The finding: {seen.text}" if seen else ""
        undoing = undone.get(decision.id)
        return f"{decision}." + (f" Undone by {undoing.who} on {undoing.at:%Y-%m-%d}." if undoing else "") + about

    return [line(decision) for decision in reversed(decisions) if decision.action != "undo"]


def summary_of(run: Run, logged: Any) -> str:
    """In Markdown. That of a pruned run is left only at the end of its description."""
    if is_pruned(run.folder):
        return str(logged.data.tags.get(DESCRIPTION, "")).rpartition("\n\n")[2]
    return as_markdown_text(run.report().summary)


def described(
    experiment: Experiment, run: Run, entry: Entry, record: Logged, standings: Standings, summary: str
) -> dict[str, str]:
    """The description, and the tags that say the same to a search. An empty one is for removal."""
    journal = standings.journal

    def in_mlflow(other: Entry) -> list[Replaced]:
        logged = Logged.of(Run.within(run.home, other.run))
        is_here = logged.run_id and logged.experiment_id == experiment.id
        return [Replaced(run_id=logged.run_id or "", name=run_name(other))] if is_here else []

    earlier = [*(found for one in standings.replaced_by(entry) for found in in_mlflow(one)), *record.replaces]
    earlier, left_out = earlier[-_MOST_REPLACED:], max(len(earlier) - _MOST_REPLACED, 0)
    successor = standings.of(entry).replaced_by
    later = in_mlflow(successor) if successor else []
    lines = [replaced_line(experiment, later[0])] if later else ["**Replaced** by a later run."] * bool(successor)
    if earlier:
        links = ", ".join(_link(experiment, one) for one in reversed(earlier))
        lines.append(f"Replaces {links}{f' and {left_out:,} more' * bool(left_out)}.")
    if page := monitor_page(run, entry.monitor) if entry.monitor != UNNAMED else None:
        lines.append(f"[Review on the monitor's page]({page})")
    review = _review_of(run, entry, journal)
    lines += map(as_markdown_text, filter(None, [*review, later_word(run, journal.entries)[1]]))
    return {
        DESCRIPTION: within_a_tag("\n\n".join([*lines, summary])),
        "review": " | ".join(review)[:LONGEST_TAG],
        "replaces": " ".join(one.run_id for one in earlier),
        "replaced_by": " ".join(one.run_id for one in later),
    }


def replaced_line(experiment: Experiment, successor: Replaced) -> str:
    return f"**Replaced** by {_link(experiment, successor)}."


def _link(experiment: Experiment, other: Replaced) -> str:
    return f"[{as_markdown_text(other.name)}]({experiment.run_page(other.run_id)})"


def within_a_tag(text: str) -> str:
    return text if len(text) <= LONGEST_TAG else text[: LONGEST_TAG - len(_CUT)].rstrip("\\") + _CUT
