"""`keepwell actions`: decide what waits, and see what became of it."""

import json
from typing import Annotated, Any

import typer

from keepwell.cli.commands.chat import print_reply
from keepwell.cli.common import Options, as_json, local_time, one_line_json, table
from keepwell.errors import InvalidInput
from keepwell.records import Action

ActionId = Annotated[str, typer.Argument(help="The action's id.")]
Everyone = Annotated[bool, typer.Option("--all", help="Every user's, for an operator.")]
Groups = Annotated[
    list[str] | None, typer.Option("--group", help="A group of yours, as an approver. Repeatable.")
]


def list_actions(
    options: Options,
    status: Annotated[str | None, typer.Option(help="Only those with this status, such as pending.")] = None,
    everyone: Everyone = False,
) -> None:
    """List actions, oldest first."""
    with options.open() as assistant:
        actions = assistant.admin.actions(status=status, user=None if everyone else options.user)
    rows = [
        (it.id, it.created_at, it.user_id, it.status, _decider(it), it.tool, one_line_json(it.args))
        for it in actions
    ]
    options.show(
        actions,
        table(("id", "proposed", "user", "status", "decided by", "tool", "arguments"), rows, "No actions."),
    )


def inbox(options: Options, groups: Groups = None) -> None:
    """List other people's actions that wait for your approval, oldest first."""
    with options.open() as assistant:
        actions = assistant.user(options.user, groups or ()).actions.inbox()
    rows = [
        (it.id, it.submitted_at, it.revision, it.user_id, it.tool, one_line_json(it.args), it.note)
        for it in actions
    ]
    headings = ("id", "submitted", "revision", "from", "tool", "arguments", "note")
    options.show(actions, table(headings, rows, "Nothing waits for you."))


def _decider(action: Action) -> str | None:
    return action.decided_by or ("(unattended)" if action.decided_at else None)


def show(options: Options, id: ActionId, everyone: Everyone = False, groups: Groups = None) -> None:
    """Show one action: its exact arguments, who decided what and when, and the result."""
    with options.open() as assistant:
        find = assistant.admin.action if everyone else assistant.user(options.user, groups or ()).actions.get
        _describe(options, find(id))


def _describe(options: Options, action: Action) -> None:
    facts = {
        "Action": action.id,
        "Tool": action.tool + (" (dry run: approving it does nothing)" if action.dry_run else ""),
        "Status": action.status,
        "User": action.user_id,
        "Thread": action.thread,
        "Proposed": local_time(action.created_at),
        "Held because": action.held_because,
        "Submitted": action.submitted_at and local_time(action.submitted_at),
        "Note": action.note,
        "Approved by": ", ".join(action.approved_by),
        "Needs": ", ".join(action.approvers),
        "Revision": action.revision and f"{action.revision}, edited by {action.edited_by}",
        "Expires": local_time(action.expires_at) if action.status in ("pending", "submitted") else None,
        "Decided": action.decided_at and f"{local_time(action.decided_at)} by {_decider(action)}",
        "Reason": action.reason,
        "Arguments": as_json(action.args),
        "Edited from": None if action.proposed_args is None else as_json(action.proposed_args),
        "Finished": action.finished_at and local_time(action.finished_at),
        "Resolved by": action.resolved_by,
        "Result": action.result,
    }
    lines = (f"{label + ':':<14}{value}" for label, value in facts.items() if value)
    options.show(action, "\n".join(line.replace("\n", "\n" + " " * 14) for line in lines))


def approve(
    options: Options,
    id: ActionId,
    args: Annotated[str | None, typer.Option(help="A JSON object that replaces all the arguments.")] = None,
    note: Annotated[str | None, typer.Option(help="A few words for your action's approvers.")] = None,
    revision: Annotated[int | None, typer.Option(help="Approve only if this is still its revision.")] = None,
    groups: Groups = None,
) -> None:
    """Confirm your own action or approve someone else's, and print the reply."""
    edited = None if args is None else _parsed(args)
    with options.open(runs_turns=True) as assistant:
        user = assistant.user(options.user, groups or ())
        print_reply(options, assistant, user.approve(id, edited, note=note, revision=revision))


def _parsed(args: str) -> dict[str, Any]:
    try:
        value = json.loads(args)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise InvalidInput(
            """--args is not a JSON object. Write it as '{"to": "ana@example.com", "body": "Hi"}'."""
        )
    return value


def reject(
    options: Options,
    id: ActionId,
    reason: Annotated[str | None, typer.Option(help="Why. The model reads it.")] = None,
    groups: Groups = None,
) -> None:
    """Decline an action or withdraw one that you submitted, and print the reply."""
    with options.open(runs_turns=True) as assistant:
        print_reply(options, assistant, assistant.user(options.user, groups or ()).reject(id, reason))


def resolve(
    options: Options,
    id: ActionId,
    happened: Annotated[
        bool, typer.Option("--happened/--did-not-happen", help="What you found when you checked.")
    ],
    groups: Groups = None,
) -> None:
    """Record what became of an action whose outcome is unknown. Nothing is run."""
    with options.open() as assistant:
        _describe(options, assistant.user(options.user, groups or ()).actions.resolve(id, happened))
