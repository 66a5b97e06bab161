"""Keepwell with company sign-in, against npm's oidc-provider."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

from keepwell.server.listening import address_of, listen
from tests.support.npm import node
from tests.support.server import RunningServer


@contextmanager
def company_server(open_assistant, oidc=(), **settings):
    # The provider must know the server's address, and the server the provider's.
    listener = listen("127.0.0.1", 0)
    command = node(Path(__file__).with_suffix(".mjs"), f"{address_of(listener)}/oidc/callback")
    with listener, subprocess.Popen(**command, stdout=subprocess.PIPE, text=True) as provider:
        try:
            issuer = next(line.split()[1] for line in provider.stdout if line.startswith("issuer "))
            client = {"issuer": issuer, "client_id": "keepwell", "client_secret": "a secret+", **dict(oidc)}
            defaults = {"oidc": client, "groups_claim": "realm_access.roles", "admin_groups": ["hr-admins"]}
            with RunningServer(open_assistant(server=defaults | settings), listener=listener) as server:
                server.provider = provider
                yield server
        finally:
            provider.kill()
