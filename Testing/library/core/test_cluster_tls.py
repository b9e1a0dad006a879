"""The TLS cluster setup of docs/batch.md, on the loopback interface."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.files import read_csv_rows, write_vtp

pytest.importorskip("distributed", reason="the dask extra is not installed")
BATCH_DOCS = (Path(__file__).parents[3] / "docs/batch.md").read_text(encoding="utf-8")


def create_documented_certificate(directory):
    """Return the documented environment variables, for a new certificate in `directory`."""
    directory.mkdir()
    command = re.search(r"^openssl .*", BATCH_DOCS, re.MULTILINE)[0]
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    variables = re.findall(r"(DASK_\w+)=(\S+)", BATCH_DOCS)
    return {name: value.replace("$PWD", str(directory)) for name, value in variables}


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_scheduler_requires_client_certificate(example_surface, tmp_path):
    write_vtp(example_surface, tmp_path / "a.vtp")
    trusted, untrusted = (create_documented_certificate(tmp_path / name) for name in (".a", ".b"))
    # The untrusted client accepts the scheduler's certificate, so the scheduler rejects it.
    untrusted |= {name: value for name, value in trusted.items() if name.endswith("CA_FILE")}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    scheduler, worker = (
        line.replace("HOST", "127.0.0.1").replace("8786", str(port)).replace("auto", "1").split()
        for line in re.findall(r"^dask .*", BATCH_DOCS, re.MULTILINE)
    )
    batch_command = [sys.executable, "-m", "stomach_ssm", "batch", tmp_path, "-o", tmp_path / "out"]
    batch_command += ["--scheduler", f"tls://127.0.0.1:{port}"]
    with ExitStack() as stack:
        for command in ([*scheduler, "--port", str(port)], [*worker, "--no-nanny"]):
            server = subprocess.Popen([sys.executable, "-m", *command], env=os.environ | trusted)
            stack.enter_context(server)
            stack.callback(server.kill)
        subprocess.run(batch_command, env=os.environ | trusted, check=True, timeout=120)
        for variables in ({}, untrusted):
            environment = (
                os.environ | variables | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
            )
            process = subprocess.run(batch_command, env=environment, capture_output=True, text=True)
            assert (process.returncode, len(process.stderr.splitlines())) == (2, 1), process.stderr
    assert read_csv_rows(tmp_path / "out/results.csv")[0]["verdict"] == "good"
