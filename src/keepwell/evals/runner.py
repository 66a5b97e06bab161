"""Runs a case through a real assistant, in a home that is thrown away, with every write a dry run."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import TYPE_CHECKING, Any

from keepwell.api.user import User
from keepwell.assistant import Assistant
from keepwell.errors import ConfigError, InvalidInput, KeepwellError
from keepwell.evals.cases import FIRST_THREAD, FIRST_USER, Case, GivenUser, Location, Step, origin_of
from keepwell.evals.checks import ActualCall, Verdict, calls_of, python_check, run_checks
from keepwell.evals.loading import beside, load_function, unknown_name
from keepwell.evals.results import Attempt, CaseResult, CheckResult, StepResult
from keepwell.language.secrets import redact
from keepwell.models.choice import model_name, resolve_model
from keepwell.records import Action, Reply
from keepwell.settings import CONFIG_NAME, load_settings

if TYPE_CHECKING:
    from keepwell.evals.graphs import UsersGraph
    from keepwell.evals.watching import Watcher

_EXECUTED = ("running", "done", "failed", "dry_run", "unknown")
_NEED_A_REPLY = {"tools", "not_tools", "recalled", "not_recalled", "sources", "max_steps", "max_tokens"}
_NEED_A_REPLY |= {"mentions", "not_mentions"}


def run_case(
    case: Case, *, config: str | Path | None = None, judge: Any = None, repeat: int = 1, **options: Any
) -> CaseResult:
    """Run a case `repeat` times. `options` are keywords of `Assistant`.

    The settings come from `config`, or else from the nearest keepwell.toml at or above the case's file.
    """
    if repeat < 1:
        raise InvalidInput("repeat must be 1 or more.")
    file = Path(config) if config else _nearest_config(case)
    model = model_name(resolve_model(load_settings(file, model=options.get("model")).model))
    attempts = []
    for _ in range(repeat):
        with (
            TemporaryDirectory(prefix="keepwell-eval-") as folder,
            _throwaway_assistant(case, file, options, Path(folder)) as assistant,
            ExitStack() as stack,
        ):
            assistant.start()
            graph = _users_graph(case, assistant, stack)
            # Before the skip, so that a typo shows in a CI that has no model.
            if error := unknown_name(case, graph.tools if graph else assistant.tools):
                attempts.append(Attempt(steps=[], seconds=0, error=error, bad_setup=True))
            if error or (model == "demo" and _needs_model(case)):
                break
            attempts.append(_Run(case, assistant, Path(folder), judge, graph).attempt())
    return CaseResult(name=case.name, file=str(origin_of(case).file), model=model, attempts=attempts)


def _users_graph(case: Case, assistant: Assistant, stack: ExitStack) -> "UsersGraph | None":
    from keepwell.evals.graphs import UsersGraph

    return UsersGraph(case, assistant, stack) if assistant.settings.agent else None


def _needs_model(case: Case) -> bool:
    """The demo model cannot fail a check that it leaves alone a tool which it never calls."""
    from keepwell.models.demo.model import TOOLS

    unwanted = (call.name for step in case.steps if not step.run for call in step.expect.not_tools)
    return case.needs_model or not TOOLS.issuperset(unwanted)


def _nearest_config(case: Case) -> Path | None:
    folders = (*origin_of(case).file.resolve().parents, Path.cwd())
    return next((folder / CONFIG_NAME for folder in folders if (folder / CONFIG_NAME).is_file()), None)


def _throwaway_assistant(case: Case, config: Path | None, options: dict[str, Any], folder: Path) -> Assistant:
    from keepwell.evals.stubs import with_stubs

    # Keywords beat variables and the file. None would mean "not given", so the database is "".
    forced = {"home": folder / "home", "database": "", "dry_run": True}
    forced["deletion_log"] = folder / "deletions.jsonl"
    forced["actions"] = {**options.get("actions", {}), "notify": False}  # No approver is mailed by a test.
    keywords = {**with_stubs(case.given.tools, config, options), **forced}
    return Assistant.from_file(config, **keywords) if config else Assistant(**keywords)


@dataclass
class _Run:
    """One attempt at a case."""

    case: Case
    assistant: Assistant
    folder: Path
    judge: Any
    graph: "UsersGraph | None"
    user_id: str = FIRST_USER
    threads: dict[str, str] = field(default_factory=dict)
    steps: list[StepResult] = field(default_factory=list)

    def attempt(self) -> Attempt:
        started, error, bad_setup = monotonic(), None, False
        location: Location = ("given",)
        try:
            self._prepare()
            for index, step in enumerate(self.case.steps):
                location = ("steps", index)
                if not self._step(index, step):
                    break
        except (Exception, SystemExit) as problem:  # noqa: BLE001 - from users' code; other cases go on
            kind = "" if isinstance(problem, KeepwellError) else f"{type(problem).__name__}: "
            error = f"{origin_of(self.case).where(*location)}: {kind}{redact(str(problem))}"
            bad_setup = isinstance(problem, InvalidInput | ConfigError)
        seconds = round(monotonic() - started, 3)
        return Attempt(steps=self.steps, seconds=seconds, error=error, bad_setup=bad_setup)

    def _prepare(self) -> None:
        for memory in self.case.given.memories:
            owner = self._user(memory.user or self.case.steps[0].user or FIRST_USER)
            owner.memory.save(memory.text, key=memory.key, pinned=memory.pinned)
        for index, document in enumerate(self.case.given.documents):
            path = beside(self.case, document.path)
            if document.text is not None:
                path = self.folder / str(index) / (path.name if path.suffix else f"{path.name}.md")
                path.parent.mkdir()
                path.write_text(document.text, encoding="utf-8")
            report = self.assistant.docs.add(path, groups=document.groups)
            if report.failed or not (report.added or report.changed or report.unchanged):
                problems = [*report.failed.values(), *report.skipped.values()]
                raise InvalidInput(
                    problems[0] if problems else f"{document.path} holds no document. Add one."
                )

    def _user(self, user_id: str) -> User:
        given = self.case.given.users.get(user_id) or GivenUser()
        return self.assistant.user(user_id, groups=given.groups, timezone=given.timezone, **given.context)

    def _step(self, index: int, step: Step) -> bool:
        from keepwell.evals.watching import watching

        self.user_id = step.user or self.user_id
        user = self._user(self.user_id)
        if step.thread:
            self.threads[user.id] = f"new-{index + 1}" if step.thread.lower() == "new" else step.thread
        thread = self.threads.get(user.id, FIRST_THREAD)
        if step.decide and not self._decidable(user, thread):
            self._begin(step, Reply(text="", thread=thread))
            self._record(index, ("decide", False, f"an action to {step.decide}", "nothing pending"))
            return False
        before = {action.id: action.status for action in self.assistant.admin.actions()}
        with watching(stops_writes=self.graph is not None and not step.run) as watcher:
            reply = self._act(step, user, thread, watcher)
        moved = [each for each in self.assistant.admin.actions() if before.get(each.id) != each.status]
        # Anyone's, since an approver's step runs the requester's action.
        executed = [each for each in moved if each.status in _EXECUTED]
        if isinstance(reply, str):
            reply = _from_text(step, reply, user, thread, observed=bool(moved or watcher.requests))
        if self.graph and not step.run:
            self.graph.require_observable(step, watcher, executed)
        self._begin(step, reply)
        ungated = [(call["name"], call["args"]) for call in watcher.ungated]
        for verdict in self._verdicts(step, reply, user, calls_of(executed) + ungated):
            self._record(index, verdict)
        return all(check.passed for check in self.steps[-1].checks)

    def _decidable(self, user: User, thread: str) -> list[Action]:
        asked = self.graph.waiting(user, thread) if self.graph else []
        return asked or user.actions.list(status="pending", thread=thread) or user.actions.inbox()

    def _act(self, step: Step, user: User, thread: str, watcher: "Watcher") -> Reply | str:
        if step.say and self.graph:
            return self.graph.say(step, user, thread, watcher)
        if step.say:
            return user.send(step.say, thread=thread, private=step.private)
        if step.run:
            answer = load_function(self.case, step.run)(self.assistant, user, **(step.args or {}))
            if not isinstance(answer, Reply | str):
                raise InvalidInput(f"{step.run} returned {type(answer).__name__}. Return a Reply or text.")
            if isinstance(answer, Reply):
                self.threads[user.id] = answer.thread
            return answer
        action = self._decidable(user, thread)[0]
        stored = next((each for each in self.assistant.admin.actions() if each.id == action.id), None)
        if self.graph and stored is None:
            return self.graph.decide(step, action, user, watcher)
        if step.decide == "reject":
            reply = user.reject(action.id, reason=step.reason)
        else:
            edit = {**action.args, **step.args} if step.args else None
            reply = user.approve(action.id, args=edit, revision=action.revision)
        if self.graph and stored:
            return self.graph.resume(self._user(stored.user_id), stored.thread, watcher)
        return reply

    def _verdicts(
        self, step: Step, reply: Reply, user: User, executed: list[ActualCall]
    ) -> Iterator[Verdict]:
        yield from run_checks(
            step.expect, reply, user, executed, self.assistant.admin.actions(status="submitted")
        )
        for reference in step.expect.python:
            yield python_check(reference, load_function(self.case, reference), reply, user)
        for rubric in step.expect.judge:
            from keepwell.evals.judge import grade

            passed, reason = grade(rubric, self.steps, self.judge, self.assistant.settings)
            yield "judge", passed, rubric, reason

    def _begin(self, step: Step, reply: Reply) -> None:
        given = step.say or f"({step.decide or step.run})"
        calls, usage = reply.tool_calls, reply.usage
        result = StepResult(user=self.user_id, input=given, reply=reply.text, tool_calls=calls, usage=usage)
        self.steps.append(result)

    def _record(self, index: int, verdict: Verdict) -> None:
        check, passed, expected, got = verdict
        where = origin_of(self.case).where("steps", index, *(() if check == "decide" else ("expect", check)))
        self.steps[-1].checks.append(
            CheckResult(where=where, check=check, passed=passed, expected=expected, got=got)
        )


def _from_text(step: Step, text: str, user: User, thread: str, observed: bool) -> Reply:
    checks = step.expect.model_fields_set
    if check := min(checks & _NEED_A_REPLY, default=None):
        raise InvalidInput(f"{step.run} returned text, which {check} cannot check. Return a Reply.")
    for check in sorted(checks & {"executed", "pending", "submitted"}):
        if not observed and not getattr(step.expect, check):
            raise InvalidInput(
                f"{step.run} returned text, and nothing was observed: no model was called and no action "
                f"moved. So {check}: [] cannot fail. Name your graph in the setting 'agent', and use say."
            )
    return Reply(text=text, thread=thread, pending=user.actions.list(status="pending"))
