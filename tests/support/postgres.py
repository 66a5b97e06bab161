"""A throwaway PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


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
