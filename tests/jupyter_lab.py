"""A JupyterLab of the tests' own, on loopback, that reads no settings of the user's and asks nothing of the network."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import time

import httpx
import nbformat

START_SECONDS = 120


def isolated_environment(folder):
    """Folders for all that Jupyter's programs read and write."""
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR")
    return {name: str(folder / name.lower()) for name in (*names, "JUPYTERLAB_SETTINGS_DIR")}


def write_notebook(path, cells):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    code = [nbformat.v4.new_code_cell(cell) for cell in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=code, metadata={"kernelspec": kernel}), path)


@contextlib.contextmanager
def jupyter_lab(folder):
    """Serves `folder`, with widgets' state saved. Yields a notebook's address, with a {} for its name."""
    environment = isolated_environment(folder / "jupyter")
    settings = {
        "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
        "@jupyter-widgets/jupyterlab-manager/plugin": {"saveState": True},
    }
    for name, values in settings.items():
        path = folder / environment["JUPYTERLAB_SETTINGS_DIR"] / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    token = secrets.token_hex()
    options = [
        *("--no-browser", "--allow-root", "--expose-app-in-browser", "--ip=127.0.0.1", f"--port={port}"),
        *("--port-retries=0", f"--IdentityProvider.token={token}", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    log = folder / "jupyter.log"
    with log.open("w") as file, subprocess.Popen(command, cwd=folder, env=os.environ | environment, stderr=file) as lab:
        try:
            _wait_for(f"http://127.0.0.1:{port}/api", lab, log)
            yield f"http://127.0.0.1:{port}/lab/tree/{{}}?token={token}"
        finally:
            lab.terminate()


def _wait_for(address, process, log):
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(address, trust_env=False, verify=False)
        time.sleep(0.2)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
