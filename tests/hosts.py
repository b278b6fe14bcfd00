"""Other people's servers for tests, each started on loopback and stopped afterwards."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.serving import free_port, wait_for_port

_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {{}}
http {{
    access_log off;
    types {{ text/html html; text/javascript js; text/css css; application/wasm wasm; }}
    default_type application/octet-stream;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{ listen 127.0.0.1:{port}; {rules} }}
}}
"""


@contextmanager
def _running(command, port, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet, **options) as process:
        try:
            wait_for_port(port)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def nginx(folder, rules, port=0):
    """`rules` go into its one `server` block."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program:
        pytest.skip("nginx is not installed")
    port = port or free_port()
    folder.mkdir()
    (folder / "nginx.conf").write_text(_NGINX.format(port=port, rules=rules))
    return _running([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port)


def python_http_server(folder):
    port = free_port()
    return _running(
        [sys.executable, "-m", "http.server", port, "-b", "127.0.0.1", "-d", folder], port
    )


def object_store():
    port = free_port()
    return _running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port)


@contextmanager
def postgresql():
    """Gives the address of the server, to which a database's name is added."""
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    initdb = shutil.which("initdb") or shutil.which("initdb", path=debian)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(initdb).parent, free_port()
    user = "nobody" if os.name != "nt" and os.geteuid() == 0 else None  # it refuses to be root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", folder, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=atlas", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "--wait", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            yield f"postgresql://atlas@127.0.0.1:{port}/"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
