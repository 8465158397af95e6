"""Machine text: labels to see a log's kinds of message, and speed, beside the log parser Drain3."""

import time

import numpy as np
import pandas as pd
from drain3 import TemplateMiner
from drain3.masking import MaskingInstruction
from drain3.template_miner_config import TemplateMinerConfig

import rarefind
from benchmarks.generated_logs import log
from benchmarks.harness import (
    answer,
    cpu_seconds,
    geometric_mean,
    in_new_process,
    one_thread,
    peak_gigabytes,
    table_of,
)
from benchmarks.public_tables import own_tables

SEEN_SHARE = 0.9  # of the templates; the last few often differ in a number alone
DRAIN_MASKS = [r"\d{1,3}(\.\d{1,3}){3}", r"0x[0-9a-fA-F]+", r"[-+]?\d+"]  # addresses and numbers
DRAIN_LINES = 50_000  # its time is the same for every line, so it is timed on these and scaled
N_NOISE_COLUMNS = 10


def drain_templates(lines):
    config = TemplateMinerConfig()
    config.masking_instructions = [MaskingInstruction(rf"(?<![^\W_]){mask}(?![^\W_])", "X") for mask in DRAIN_MASKS]
    miner = TemplateMiner(config=config)
    return pd.Series([miner.add_log_message(line)["cluster_id"] for line in lines])


def drain_labels(lines, classes, n_wanted):
    """When one line of each of Drain3's templates is asked about, then a second of each, and so on."""
    templates = drain_templates(lines)
    ties = np.random.default_rng(0).random(len(lines))
    order = np.lexsort((ties, templates.groupby(templates).cumcount()))
    return 1 + np.sort(np.unique(classes[order], return_index=True)[1])[n_wanted - 1]


def own_labels(frame, classes, n_wanted):
    discovery = rarefind.Discovery(frame)
    while len(set(discovery.labels.values())) < n_wanted:
        answer(discovery, classes)
    return len(discovery.labels)


def with_noise(frame):
    noise = np.random.default_rng(0).normal(size=(len(frame), N_NOISE_COLUMNS))
    return frame.join(pd.DataFrame(noise, frame.index).add_prefix("noise "))


def logs(settings):
    """The name, text columns and classes of each log, in shuffled order."""
    readers = own_tables(settings, "logs")
    if not readers:
        frame, classes = log(settings.rows(20_000), n_templates=settings.count(200, tiny=10))
        yield "generated", pd.DataFrame(frame.to_dict(as_series=False)), classes
    for name in settings.some(readers):
        frame, labels = readers[name]()
        frame = frame.sample(frac=1, random_state=0)
        yield name, frame, pd.factorize(labels[frame.index])[0]


def templates(settings):
    """Labels to see nine in ten of a log's templates, over the fewest possible: 1 is perfect.

    The tables in `logs/` under `--data` replace the generated log. Each of their columns is measured alone, and then
    beside ten columns of noise.
    """
    results = {}
    for name, frame, classes in logs(settings):
        n_wanted = int(np.ceil(SEEN_SHARE * len(set(classes))))
        results[name] = {}
        for column in frame:
            labels = {
                "rarefind": own_labels(frame[[column]], classes, n_wanted),
                "beside noise": own_labels(with_noise(frame[[column]]), classes, n_wanted),
                "Drain3": drain_labels(frame[column], classes, n_wanted),
            }
            results[name] |= {f"{column}, {method}": count / n_wanted for method, count in labels.items()}
    table = table_of(results, "labels over the fewest")
    table.loc["geometric mean"] = geometric_mean(table.to_numpy())
    yield table


def speed_figures(n_lines, n_templates):
    frame, classes = log(n_lines, n_templates)
    rarefind.Discovery(frame.head(500)).ask()  # loads the compiled code
    with one_thread():
        start = time.process_time()
        discovery = rarefind.Discovery(frame)
        discovery.ask()
        figures = {"first question, s": time.process_time() - start, "memory until then, GB": peak_gigabytes()}
    answer(discovery, classes, n_templates // 4)
    detector = discovery.detector(normal=np.unique(list(discovery.labels.values()))[:-3].tolist())
    lines = frame["line"].head(DRAIN_LINES).to_list()
    return figures | {
        "scoring with reasons, s": cpu_seconds(detector.assess, frame, repeats=1),
        "Drain3 parsing, s": cpu_seconds(drain_templates, lines, repeats=1) * n_lines / len(lines),
        "peak memory, GB": peak_gigabytes(),
    }


def speed(settings):
    """Processor seconds on one thread, for generated lines that all differ. The detector has a label for every fourth
    template, and the three rarest classes are of interest."""
    n_lines = settings.rows(1_000_000)
    figures = in_new_process(speed_figures, n_lines, settings.count(200, tiny=20))
    yield table_of({f"{n_lines:,} lines": figures}, "").T.rename_axis("a log")


PARTS = [templates, speed]
