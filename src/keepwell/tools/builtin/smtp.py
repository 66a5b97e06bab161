"""Hands a message to an SMTP server, and tells a refusal from an outcome that nobody knows."""

import smtplib
import ssl
from contextlib import closing, suppress
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formataddr, formatdate, parseaddr

from keepwell.errors import ConfigError, OutcomeUnknown, ToolError
from keepwell.settings import SmtpSettings

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Seven bits pass through every relay. Headers are encoded here and must not be folded again.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")


def message_id_for(settings: SmtpSettings, key: str) -> str:
    """It is made from `key`, so that a server's log can be searched for it even after a crash."""
    return f"<{key}@{parseaddr(settings.sender)[1].rpartition('@')[2]}>"


class Mailer:
    def __init__(self, settings: SmtpSettings) -> None:
        self._settings = settings
        self._port = settings.port or _PORTS[settings.security]
        self._name, self._sender = parseaddr(settings.sender)
        local, _, self._domain = self._sender.rpartition("@")
        if not (local and self._domain and self._sender.isascii() and settings.sender.isprintable()):
            raise ConfigError(
                "The setting 'smtp.sender' is not an email address. "
                'Write it like "desk@example.com" or "Help desk <desk@example.com>".'
            )
        self._password = settings.password.get_secret_value() if settings.password else ""
        username = settings.username or ""
        if bool(username) != bool(self._password):
            raise ConfigError(
                "An SMTP login needs both smtp.username and smtp.password. Set both or neither."
            )
        if not (username + self._password).isascii():
            raise ConfigError("smtp.username and smtp.password must be ASCII. Use an app password.")
        if username and settings.security == "none" and settings.host not in _LOOPBACK:
            raise ConfigError(
                'smtp.security = "none" would send the password unencrypted. Use "starttls" or "tls".'
            )
        try:
            plain = settings.security == "none"
            self._tls = None if plain else ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise ConfigError(
                f"Cannot read smtp.ca_file, {settings.ca_file}: {error.strerror}. Name a PEM file."
            ) from None

    def send(self, to: str, subject: str, body: str, key: str) -> str:
        """Returns the Message-ID."""
        message_id = message_id_for(self._settings, key)
        data = self._compose(to, subject, body, message_id)
        try:
            with closing(self._connect()) as server:
                self._begin_mail(server)
                code, reply = server.rcpt(to)
                if code not in (250, 251):
                    raise smtplib.SMTPResponseException(code, reply)
                self._send_data(server, data, message_id)
                with suppress(OSError):  # It is accepted, even if QUIT fails.
                    server.quit()
        except (OSError, UnicodeError) as error:
            raise ToolError(f"Nothing was sent: {self._explain(error)}") from None
        return message_id

    def check(self) -> None:
        """Connects, logs in and offers the sender's address. No message follows."""
        try:
            with closing(self._connect()) as server:
                self._begin_mail(server)
                server.quit()
        except (OSError, UnicodeError) as error:
            raise ConfigError(f"Mail cannot be sent: {self._explain(error)}") from None

    def _compose(self, to: str, subject: str, body: str, message_id: str) -> bytes:
        message = EmailMessage(_POLICY)
        message.set_raw("From", formataddr((self._name, self._sender)))
        message.set_raw("To", to)
        if subject:
            # Text that looks like an encoded word is itself encoded, or a reader would decode it.
            if not subject.isascii() or "=?" in subject:
                subject = Header(subject, "utf-8", header_name="Subject").encode()
            message.set_raw("Subject", subject)
        message.set_raw("Date", formatdate(usegmt=True))
        message.set_raw("Message-ID", message_id)
        message.set_content(body, cte="quoted-printable")
        return message.as_bytes()

    def _connect(self) -> smtplib.SMTP:
        host, timeout = self._settings.host, self._settings.timeout
        if self._settings.security == "tls":
            return smtplib.SMTP_SSL(host, self._port, self._domain, timeout=timeout, context=self._tls)
        return smtplib.SMTP(host, self._port, self._domain, timeout=timeout)

    def _begin_mail(self, server: smtplib.SMTP) -> None:
        if self._settings.security == "starttls":
            server.starttls(context=self._tls)
        server.ehlo_or_helo_if_needed()
        if self._settings.username:
            server.login(self._settings.username, self._password)
        code, reply = server.mail(self._sender)
        if code != 250:
            raise smtplib.SMTPSenderRefused(code, reply, self._sender)

    def _send_data(self, server: smtplib.SMTP, data: bytes, message_id: str) -> None:
        try:
            code, reply = server.data(data)
        except smtplib.SMTPDataError:  # Refused before the first byte of the message.
            raise
        except OSError:
            code, reply = -1, b""
        if 400 <= code < 600:
            raise smtplib.SMTPDataError(code, reply)
        if not 200 <= code < 300:
            raise OutcomeUnknown(
                f"The mail server took the message but never confirmed it. Look for {message_id} in its log."
            )

    def _explain(self, error: Exception) -> str:
        place = f"{self._settings.host}:{self._port}"
        if isinstance(error, smtplib.SMTPAuthenticationError):
            return f"{place} refused the login. The operator must check smtp.username and smtp.password."
        if isinstance(error, smtplib.SMTPResponseException):
            said = error.smtp_error
            words = " ".join((said.decode(errors="replace") if isinstance(said, bytes) else said).split())
            advice = (
                "It may work later." if 400 <= error.smtp_code < 500 else "Sending it again will not help."
            )
            return f"the mail server refused it ({error.smtp_code} {words[:200]}). {advice}"
        if isinstance(error, smtplib.SMTPNotSupportedError):
            return f"{place} lacks a feature ({error}). The operator must check smtp.security and smtp.port."
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"the certificate of {place} is not trusted ({error.verify_message}). "
                "The operator must check smtp.host, or set smtp.ca_file."
            )
        return (
            f"no working connection to {place} ({getattr(error, 'strerror', None) or error}). "
            "The operator must check smtp.host, smtp.port and smtp.security."
        )
