"""Write the tables, projects and models in `files/`. Only release 0.1.0 can run this, and its output never changes.

Each table has a column that later releases read or encode in another way. It is kept to say how the files were made.
"""

import csv
import datetime as dt
import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import xlsxwriter

import rarefind

FOLDER = Path(__file__).with_name("files")
N_ROWS = 240
ANSWERED = [*range(0, N_ROWS, 20), *range(3, N_ROWS, 13)]
COMMAND = [sys.executable, "-c", "from rarefind.cli.app import main; main()"]

rng = np.random.default_rng(0)
is_odd = np.arange(N_ROWS) % 20 == 0
kinds = np.where(is_odd, "odd", "usual").tolist()
weights = (rng.normal(10, 2, N_ROWS) + 3 * is_odd).round(4).tolist()
hours = np.where(is_odd, 3, rng.integers(9, 18, N_ROWS))
moments = [dt.datetime(2026, 3, 2) + dt.timedelta(days=row // 12, hours=int(hours[row])) for row in range(N_ROWS)]
moments = [moment + dt.timedelta(minutes=int(rng.integers(60))) for moment in moments]
amounts = (rng.lognormal(4, 0.5, N_ROWS) * (1 + 9 * is_odd)).round(2)
WORDS = ["pump", "valve", "seal", "belt", "checked", "cleaned", "replaced", "north", "south", "line"]


def sentence(row):
    return " ".join(rng.choice(WORDS, 5)) + (" leaking badly 911" if is_odd[row] else "")


COLUMNS = {
    "date_spellings": {
        "seen": [f"{moment:%b %d, %Y @ %H:%M:%S}.000" for moment in moments],
        "logged": [f"{moment:%Y-%m-%d-%H.%M.%S}.000000" for moment in moments],
        "settled": ["Pending" if row % 7 == 3 else f"{moments[row]:%Y-%m-%d}" for row in range(N_ROWS)],
    },
    "credits": {"amount": [f"{amount:.2f} {'Cr' if row % 3 else 'Dr'}" for row, amount in enumerate(amounts)]},
    "line_ends": {"address": [f"{row % 9} Mill Lane\r\n{'Dock' if is_odd[row] else 'Town'}" for row in range(N_ROWS)]},
    "zones": {
        "sent": [f"{moment:%Y-%m-%dT%H:%M:%S}-05:00" for moment in moments],
        "read": [f"{moment:%Y-%m-%dT%H:%M:%S}{'+02:00' if moment.day > 12 else '+05:30'}" for moment in moments],
    },
    "text": {
        "remark": [sentence(row) for row in range(N_ROWS)],
        "message": [f"disk {row} failed" if is_odd[row] else "job ended as planned" for row in range(N_ROWS)],
    },
    "many_values": {
        "shop": [f"shop-{row % 110:03d}" for row in range(N_ROWS)],
        "card_id": [4_000_000 + row % 80 for row in range(N_ROWS)],
        "error": [f"E{row:04d}" if row % 10 == 0 else "" for row in range(N_ROWS)],
        "answer": ["yes" if row % 4 == 0 else "no" for row in range(N_ROWS)],
        "branch": [f"{row % 5:05d}" for row in range(N_ROWS)],
    },
    "totals": {
        "payee": ["Total Wine" if row == 100 else f"Payee {row % 6}" for row in range(N_ROWS)],
        "paid": amounts.tolist(),
        "items": ["" if row == 100 else 1 + row % 4 for row in range(N_ROWS)],
    },
    "vectors": {"spectrum": [f"({row % 7}.5, {row % 11}.25, {weights[row]})" for row in range(N_ROWS)]},
}


def write_csv(name, columns):
    with (path := FOLDER / f"{name}.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[*columns, "weight"], *zip(*columns.values(), weights, strict=True)])
    return path


def write_workbook():
    with xlsxwriter.Workbook(path := FOLDER / "workbook.xlsx") as book:
        sheet, elapsed = book.add_worksheet(), book.add_format({"num_format": "[h]:mm:ss"})
        sheet.write_row(0, 0, ["site", "downtime", "remark", "weight"])
        for row in range(N_ROWS):
            if row % 4 == 0:
                sheet.merge_range(row + 1, 0, row + 4, 0, f"site {row % 3}")
            sheet.write_number(row + 1, 1, 1 + (row % 17) / 8, elapsed)
            sheet.write_row(row + 1, 2, [f"first\r\nsecond {row % 3}", weights[row]])
    return path


def keep(table):
    """Rows are recorded by their place in the file, since a later release may keep a row that this one sets aside."""
    frame = rarefind.read_table(table)
    kept = [row for row in range(N_ROWS) if len(frame) == N_ROWS or row != 100]
    labels = {kept.index(row): kinds[row] for row in ANSWERED if row in kept}
    sheet = FOLDER / "labels.csv"
    sheet.write_text("row,label\n" + "".join(f"{row + 1},{label}\n" for row, label in labels.items()))
    project = table.with_suffix(".project")
    subprocess.run([*COMMAND, "tell", table, "--from", sheet, "--project", project], check=True)
    sheet.unlink()
    detector = rarefind.RareDetector().fit(frame, [kinds[row] for row in kept])
    detector.save(table.with_suffix(".model"))
    [(scored, _)] = rarefind.score_file(detector, table)
    expected = {
        "labels": {kept[row]: label for row, label in labels.items()},
        "scored_rows": kept,
        **{name: scored[name].round(6).to_list() for name in ("alert_score", "novelty")},
    }
    table.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    assert rarefind.__version__ == "0.1.0"
    warnings.simplefilter("ignore")
    for table in [*(write_csv(name, columns) for name, columns in COLUMNS.items()), write_workbook()]:
        keep(table)
