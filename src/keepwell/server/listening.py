"""The server's socket."""

import errno
import os
import socket

from keepwell.errors import ConfigError

_PORTS_TO_TRY = 20


def listen(host: str, port: int, *, or_next: bool = False) -> socket.socket:
    """Bound before the model loads, so that a taken port is reported at once. Port 0 takes any free one."""
    ports = [*range(port, min(port + _PORTS_TO_TRY, 65_536)), 0] if or_next else [port]
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in ports:
        try:
            return socket.create_server((host, candidate), family=family, backlog=2048)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                # A failed look-up of the name has a negative number, which `strerror` does not know.
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is unknown"
                raise ConfigError(
                    f"Cannot listen on {host}:{port}: {cause}. Check --host and --port."
                ) from None
    raise ConfigError(f"Port {port} is in use. Stop what uses it, or choose another with --port.")


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
