"""`rarefind serve`"""

import gc
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from rarefind.cli import options
from rarefind.cli.console import print_notes, progress_bars, stderr
from rarefind.cli.score import History, ModelFile, Threshold, cut_parameters
from rarefind.cli.score_inputs import history_of
from rarefind.cli.train import AlertRate


def command(
    model: ModelFile,
    host: Annotated[
        str,
        typer.Option("--host", metavar="HOST", help="Any but this machine's own needs a token, in RAREFIND_TOKEN."),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    token_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Or read the token from this file.")] = None,
    history: History = None,
    alert_rate: AlertRate = None,
    threshold: Threshold = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
) -> None:
    """Score rows over HTTP: POST /score, GET /health and GET /columns. A replaced model file is taken up.

    Example: rarefind serve payments.model --port 8000
    """
    from rarefind.service.access import token_for
    from rarefind.service.routes import Routes
    from rarefind.service.served import ServedModel
    from rarefind.web.listener import Listener

    token = token_for(host, token_file)
    with progress_bars():
        served = ServedModel(
            model,
            print_notes,
            history=history_of(history),
            parameters=cut_parameters(alert_rate, threshold),
            reading=options.given(decimal=decimal, date_order=date_order),
        )
    gc.freeze()  # a search of all the libraries' objects would hold up a request for a tenth of a second
    listener = Listener(host, port, way_out="choose another --host or --port")
    print(listener.url, flush=True)
    stderr.print("POST a JSON list of rows to /score at this address. Ctrl-C stops the service.")
    with suppress(KeyboardInterrupt), served.following():
        listener.run(Routes(served, token))
