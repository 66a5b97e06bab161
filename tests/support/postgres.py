"""A throwaway PostgreSQL server, and a PgBouncer, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


class Postgres:
    def __init__(self, durable=False):
        self.programs = find_programs()
        self.folder = Path(tempfile.mkdtemp(prefix="keepwell-pg-"))
        self.port = free_port()
        self.url = f"postgresql://keepwell@127.0.0.1:{self.port}"
        self.durable = durable
        # PostgreSQL refuses to run as root.
        self.owner = "nobody" if os.geteuid() == 0 else None
        if self.owner:
            shutil.chown(self.folder, self.owner)
        self.run("initdb", "-U", "keepwell", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()

    def run(self, program, *args):
        command = [self.programs / program, "-D", self.folder / "data", *args]
        subprocess.run(command, user=self.owner, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self.durable} -c max_connections=200"
        self.run("pg_ctl", "-w", "-l", self.folder / "log", "-o", options, "start")

    def stop(self):
        self.run("pg_ctl", "-w", "-m", "fast", "stop")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)


def find_pgbouncer():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


@contextmanager
def pgbouncer(server_url):
    """In transaction mode, with each transaction sent to the next of a few sessions. Gives its address."""
    server, port = urlsplit(server_url), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{server.username}" "{server.password or ""}"\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host={server.hostname} port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder / 'users'}\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )
        owner = "nobody" if os.geteuid() == 0 else None
        command = [find_pgbouncer(), folder / "ini"]
        with subprocess.Popen(command, user=owner, stderr=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None and not _listens(port):
                    time.sleep(0.02)
                yield f"postgresql://{server.username}@127.0.0.1:{port}"
            finally:
                process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
