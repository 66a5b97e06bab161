"""`/mentions`: lists, saves or forgets the earlier sentences that the last reply was given."""

from prompt_toolkit.shortcuts import confirm

from keepwell.cli.chat.session import Session
from keepwell.cli.common import receipt_text, say, table
from keepwell.errors import InvalidInput


def run(session: Session, argument: str) -> None:
    numbered = {str(number): each for number, each in enumerate(session.mentions, 1)}
    match argument.split():
        case []:
            rows = [(number, it.at, it.thread, it.position, it.text) for number, it in numbered.items()]
            say(table(("#", "said", "thread", "message", "text"), rows, "The last reply was given none."))
        case ["save", number] if number in numbered:
            memory = session.user.memory.save_mention(numbered[number])
            say(f"Saved [{memory.id}]: {memory.text}")
        case ["forget", number] if number in numbered:
            _forget(session, numbered[number].text)
        case _:
            raise InvalidInput("Give `save` or `forget`, and a number that /mentions lists.")


def _forget(session: Session, text: str) -> None:
    say(receipt_text(session.user.forget(text, preview=True), offer_keep=False))
    if not session.interactive:
        command = session.options.command_line("forget", "TEXT", "--yes")
        raise InvalidInput(f"This cannot be undone, and there is no terminal to ask on. Run: {command}")
    if confirm("Forget all of that?"):
        say(receipt_text(session.user.forget(text)))
        session.mentions = []
