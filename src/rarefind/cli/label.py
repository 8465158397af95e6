"""`rarefind label`"""

import gc
import threading
import webbrowser
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from rarefind.cli import options
from rarefind.cli.console import printable, progress_bars, stderr
from rarefind.cli.projects import Flagged, Normal, ProjectFile, open_project

if TYPE_CHECKING:
    from rarefind.project.view import ProjectView


@options.with_table_options
def command(
    table: options.TableFile,
    shared: options.TableOptions,
    terminal: Annotated[bool, typer.Option("--terminal", help="Label here, without a browser.")] = False,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Print the address and do not open it.")] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1.", show_default="a free one")
    ] = 0,
    proxy: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where a forwarding proxy shows the port, as in https://HOST/proxy/{port}/."),
    ] = None,
    flagged: Flagged = None,
    normal: Normal = None,
    project: ProjectFile = None,
) -> None:
    """Label rows in a page. Each answer is saved as it is given, and the same command resumes.

    Example: rarefind label payments.csv
    """
    from rarefind.cli.terminal import Terminal
    from rarefind.project.ledger import login_name
    from rarefind.project.summary import progress

    opened = open_project(table, project, shared, normal=normal, flagged=flagged)
    if shared.author is not None:  # not for `next` and `tell`, whose sheets are often someone else's
        opened.sign_as(shared.author, remember=True)
    if opened.history.answers:
        stderr.print(f"Resuming with {progress(opened)}.")
    if opened.author != login_name():
        stderr.print(printable(f"Answering as {opened.author}; --author gives another name."))
    goal = "unknown" if flagged else "auto"
    with suppress(KeyboardInterrupt):
        if terminal:
            opened.save()
            Terminal(opened, goal).run()
        else:
            _serve(opened, port, proxy, open_browser=not no_browser and proxy is None)
    if opened.store.path.exists():  # not if Ctrl-C came before a new project was ready
        opened.release()
        stderr.print(printable(f"{progress(opened)}, saved in {opened.store.path}"))


def _serve(project: "ProjectView", port: int, proxy: str | None, *, open_browser: bool) -> None:
    from rarefind.web.server import PageServer

    project.prepare_in_background()
    server = PageServer(project, port, proxy)
    with progress_bars():
        server.api.warm_up()
    gc.freeze()  # else a key press now and then waits a tenth of a second for a look at every loaded module
    project.save()
    print(server.proxy_url or server.url, flush=True)
    stderr.print("Label in the page at this address. Ctrl-C stops it; every confirmed answer is saved already.")
    if open_browser:  # a text browser would not return until it was closed
        threading.Thread(target=webbrowser.open, args=[server.single_use_url], daemon=True).start()
    server.run()
