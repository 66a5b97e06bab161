"""Refuses connections beyond loopback, in the tests and in every Python process that they start."""

import ipaddress
import sys


def is_local(host):
    if isinstance(host, bytes):
        host = host.decode()
    if not host or host == "localhost":
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refuse_remote(event, args):
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    else:
        return
    if not is_local(host):
        raise OSError(f"Tests may only reach loopback, not {host}")


sys.addaudithook(refuse_remote)
