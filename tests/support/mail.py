"""A real SMTP server on loopback, with a certificate from an authority made for the test."""

import email
import email.policy
import ssl

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.postgres import free_port


class MailServer:
    """`settings` is the [smtp] table that reaches it. `replies` overrides its answer to a command."""

    def __init__(self, folder, security="none", login=None, certified="127.0.0.1"):
        self.envelopes = []
        self.replies = {}
        # By command: called with the connection once the command is carried out, before the client is told.
        self.on = {}
        self.settings = {
            "host": "127.0.0.1",
            "port": free_port(),
            "sender": "Help desk <desk@example.com>",
            "security": security,
        }
        options = {}
        if security != "none":
            authority = trustme.CA()
            authority.cert_pem.write_to_path(folder / "ca.pem")
            self.settings["ca_file"] = folder / "ca.pem"
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert(certified).configure_cert(tls)
            starttls = {"tls_context": tls, "require_starttls": True}
            options = starttls if security == "starttls" else {"ssl_context": tls}
        if login:
            self.settings |= {"username": login[0], "password": login[1]}
            options |= {
                "auth_require_tls": security == "starttls",
                "authenticator": lambda *given: AuthResult(
                    success=tuple(part.decode() for part in given[-1]) == login, handled=False
                ),
            }
        self._login = login
        self._controller = Controller(
            self, "127.0.0.1", self.settings["port"], ready_timeout=60, server_hostname="localhost", **options
        )

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    @property
    def messages(self):
        return [
            email.message_from_bytes(sent.content, policy=email.policy.default) for sent in self.envelopes
        ]

    def _answer(self, command, server, usual="250 OK"):
        if command in self.on:
            self.on[command](server.transport)
        return self.replies.get(command, usual)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self._login and not session.authenticated:
            return "530 Log in first"
        envelope.mail_from = address
        return self._answer("MAIL", server)

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self._answer("RCPT", server)

    async def handle_DATA(self, server, session, envelope):
        if "DATA" not in self.replies:
            self.envelopes.append(envelope)
        return self._answer("DATA", server)

    async def handle_QUIT(self, server, session, envelope):
        return self._answer("QUIT", server, "221 Bye")
