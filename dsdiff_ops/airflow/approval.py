"""Ask a person whether the current data is to become the reference. The wait holds no worker."""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk.exceptions import AirflowSkipException

from dsdiff_ops.airflow.operators import AuditOperator, MlflowRunLink
from dsdiff_ops.config import Monitor
from dsdiff_ops.model import Decision
from dsdiff_ops.monitor.questions import Question, question_of, retract
from dsdiff_ops.publish.review import accept, decide
from dsdiff_ops.publish.tracking import logged_link
from dsdiff_ops.report.render import as_markdown_text
from dsdiff_ops.runner import Run

ACCEPT, KEEP = "Accept as the new reference", "Keep the old reference"
_SHOWN_FINDINGS = 5
_QUESTION = "question.json"
_REPLACED = "the answer was to accept, but a later run had replaced this data"
_NOBODY = "default, as nobody answered,"


class ApprovalOperator(AuditOperator, HITLOperator):
    template_fields = ()  # the question quotes the data, which must not be rendered
    operator_extra_links = (MlflowRunLink(),)

    def __init__(self, *, monitor: Monitor, **kwargs: Any) -> None:
        assert monitor.approval is not None
        super().__init__(
            monitor=monitor,
            subject=f"Is this the new normal for {monitor.name}?",
            options=[ACCEPT, KEEP],
            defaults=[KEEP],
            response_timeout=timedelta(days=monitor.approval.timeout_days),
            trigger_rule="all_done",
            **kwargs,
        )
        # Not Airflow's `assigned_users`: those are ids, which under FAB are numbers that a task cannot look up.
        self.approvers = monitor.approval.users

    def execute(self, context: Any) -> None:
        run = Run(self.run_uri(context["run_id"]))
        retract(run.journal(self.monitor.name), run.identity)
        if not run.folder.has("outcome.json") or not self._is_worth_asking(run) or run.entry().backfill:
            raise AirflowSkipException("There is nothing new to decide.")
        report, link = run.report(), logged_link(run)
        said = [f"{n}. {as_markdown_text(one.text)}" for n, one in enumerate(report.deciding[:_SHOWN_FINDINGS], 1)]
        said += [f"[The report]({link})"] * bool(link)
        if self.approvers:
            names = as_markdown_text(", ".join(self.approvers))
            said.append(f"This is for {names} to decide. After anyone else's answer, the question is asked again.")
        self.body = "\n\n".join([as_markdown_text(report.lead), *said])
        asked, task = datetime.now(UTC), (self.dag_id, context["run_id"], self.task_id)
        run.folder.write_record(_QUESTION, {"body": self.body, "asked": asked.isoformat()})
        assert self.response_timeout is not None
        times = {"asked": asked, "until": asked + self.response_timeout}
        question = Question(
            run=run.identity, interval=run.entry().interval, approvers=self.approvers, task=task, **times
        )
        question.post(run.journal(self.monitor.name))
        HITLOperator.execute(self, context)

    @staticmethod
    def _is_worth_asking(run: Run) -> bool:
        """People are asked once per finding, and for the first reference of a monitor that has only approved ones."""
        if (plan := run.find_plan()) is None or run.is_accepted():
            return False
        needs_first = plan.reference.absent and plan.reference.past is not None and plan.reference.past.approved
        return needs_first or any(finding.status == "new" for finding in run.report().deciding)

    def execute_complete(self, context: Any, event: dict[str, Any]) -> None:
        answer, run = super().execute_complete(context, event), Run(self.run_uri(context["run_id"]))
        who = (answer["responded_by_user"] or {}).get("name")
        if who and self.approvers and who not in self.approvers:
            self.log.warning("The answer of %s does not count, as `approval.users` does not list that name.", who)
            self._ask_again(context, run)
            who = None
        self.log.info("%s", self._decision(run, who, bool(who) and answer["chosen_options"] == [ACCEPT]))
        retract(run.journal(self.monitor.name), run.identity)

    def _decision(self, run: Run, who: str | None, accepts: bool) -> Decision:
        """People also decide on the monitor's page and the command line. The last word of a person stands."""
        journal, entry = run.journal(self.monitor.name), run.entry()
        question, accepted = question_of(journal, run.identity), journal.acceptance_of(entry)
        for decision in journal.decisions:
            if (
                question
                and (question.relayed, who) == (decision.id, decision.who)
                and accepts == question.is_accepted_by(decision)
            ):
                return decision
        if who and accepts and not accepted and journal.successor(entry):
            return decide(run.home, entry, action="keep", who=who, reason=_REPLACED)
        if who and accepts:
            return accepted or accept(run.home, entry, who)
        if who and accepted:
            decide(run.home, entry, action="undo", undoes=accepted.id, run=accepted.run, who=who)
        elif settled := accepted or (question and question.settled_by(journal.standing)):
            return settled
        return decide(run.home, entry, action="keep", who=who or _NOBODY)

    def _ask_again(self, context: Any, run: Run) -> None:
        """For the time that is left. It returns only if there is none."""
        assert self.response_timeout is not None
        if question := run.folder.read_record(_QUESTION):
            self.body = question["body"]
            self.response_timeout -= datetime.now(UTC) - datetime.fromisoformat(question["asked"])
        if self.response_timeout > timedelta(0):
            HITLOperator.execute(self, context)
