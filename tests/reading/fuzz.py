"""Mutate small files of every format, and cells of every type, and see that each gives a table or an `InputError`.

Usage: python tests/reading/fuzz.py [--seconds 600] [--seed 0] [--kinds KIND ...] [--keep FOLDER]

A child process does the reading, under a cap on its memory (Linux), so an abort or a hang is found like any error.
Each case follows from the seed and its number alone.
"""

import argparse
import bz2
import datetime as dt
import gzip
import io
import lzma
import multiprocessing
import os
import random
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import scipy.io
import scipy.sparse
import xlsxwriter

from rarefind.errors import InputError
from rarefind.reading.table import load_table, read_batches

MEMORY_CAP = 3 * 2**30
HANG_SECONDS = 60  # a case takes a tenth of a second; the first also loads the libraries

CELLS = {
    "number": ["1.234,50 €", "-12,25 €", "(7,00 €)", "1 200 €"],
    "plain": ["1.5", "-2e3", "inf", "12"],
    "share": ["5%", "12.5%", "0%", "100%"],
    "amount": ["12.00 Cr", "7.50 Dr", "1,200.00 Cr", "3.10 Dr"],
    "date": ["31.01.2024", "01.02.2024", "5 Feb 2024", "29.02.2024"],
    "moment": ["2024-01-31T09:30:00+05:30", "2024-02-01T23:59:59.5Z", "2024-03-31 02:30:00", "Jan 31, 2024 @ 09:30:00"],
    "time": ["17:05", "5:05 pm", "00:00:00", "23:59:59.999"],
    "duration": ["36:10:00", "1 days 12:10:00", "0 days 00:00:01", "100:00:00"],
    "vector": ["[0.1, 0.2]", "[1, 2]", "(3, 4e-2)", "[nan, 0]"],
    "created_date": ["20240131", "45322", "1706693400", "20240229"],
    "truth": ["true", "FALSE", "True", "false"],
    "text": ["Zürich", 'say "hi"', "two\r\nlines", "'=1+1"],
}
PIECES = [
    *"\"',;\t|\n\r\\{}[]:.-+/%eE0 \0\ufeff٣²😀",
    *["9" * 19, "9" * 400, "1e999", "-0", "NaN", "null", "Total", "0000", "9999", "24:00", "+99:99", "days", "\\ud800"],
    *["[" * 500, '{"a":' * 500, "XFD1048576", "^a$", "*", '""', "\r\n"],
]
TEXTS = {
    "log": b"2024-01-31 09:30:00,123 INFO up\n\n2024-01-31 09:30:01,456 ERROR down, why\nOops\n\tat a.b\n" * 3,
    "barred-log": b"20240131-09:30:00:1|app|up again\n20240131-09:30:01:2|app|state a|b\n" * 3,
    "zeek": b"#separator \\x09\n#fields\tts\tuid\tok\tn\n#types\ttime\tstring\tbool\tport\n"
    b"1.5\tC1\tT\t80\n2.5\t-\tF\t-\n#close\t2024\n",
    "comments": b"# made, by hand\n#\n# a b c\n1  2 3.5\n# again\n 4 5 6.5 \n7 8 9.5\n",
    "r": b'"a" "b"\n"r 1" 1 2\n"r 2" 3 4\n',
    "orange": b"a\tb\nc\td\n\tclass\n1.5\tx\n2.5\ty\n",
    "arff": b"@relation r\n@attribute a real\n@attribute b {x,'y z'}\n@data\n1.5,x\n?,'y z'\n",
    "libsvm": b"1 1:0.5 3:2\n-1 2:1.5\n1 1:1 200:4\n",
    "mtx": b"%%MatrixMarket matrix coordinate real general\n3 4 2\n1 1 0.5\n3 4 2\n",
}


def samples():
    """A valid file of each format, by its name."""
    text = pl.DataFrame(CELLS)
    typed = pl.DataFrame(
        {
            "n": [1, 2, None, 4],
            "x": [0.5, None, -1.5, 2.0],
            "city": ["Zürich", "Oslo", None, "Oslo"],
            "day": [dt.datetime(2024, 1, day) for day in range(1, 5)],
            "v": [[1.0, 2.0]] * 4,
            "user": [{"age": 3, "name": "a"}] * 4,
        }
    )
    table = text.write_csv().encode()
    report = b"Sales\n\ncity;n;sum\n;pieces;EUR\nA;1;2,5\nB;2;3,5\nSubtotal;3;6\nC;4;1\nTotal;7;7\nSource: x\n"
    files = {
        "csv": table,
        "report": report,
        "tsv": text.write_csv(separator="\t").encode("utf-16"),
        "numbers": b"a,b\n" + b"".join(b"%d,%d.5\n" % (row, row) for row in range(150)),
        "gz": gzip.compress(table, mtime=0),
        "bz2": bz2.compress(table),
        "xz": lzma.compress(table),
        "jsonl": typed.write_ndjson().encode(),
        "json": typed.write_json().encode(),
        "wrapper": b'{"n": 4, "page": {"rows": %s}}' % typed.write_json().encode(),
        **TEXTS,
    }
    writers = {
        "parquet": lambda file: typed.write_parquet(file, compression="uncompressed"),
        "arrow": typed.write_ipc,
        "npy": lambda file: np.save(file, np.arange(12.0).reshape(4, 3)),
        "xlsx": _write_workbook,
        "zip": lambda file: _write_zip(file, table),
        "npz": lambda file: np.savez(file, X=np.eye(3), y=np.arange(3)),
        "sparse-npz": lambda file: scipy.sparse.save_npz(file, scipy.sparse.csr_array(np.eye(3)), compressed=False),
        "mat": _write_mat,
    }
    for name, write in writers.items():
        file = io.BytesIO()
        write(file)
        files[name] = file.getvalue()
    return files


def _write_zip(file, table):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("table.csv"), table, zipfile.ZIP_DEFLATED)


def _write_mat(file):
    scipy.io.savemat(file, {"X": scipy.sparse.csc_array(np.eye(3)), "y": np.arange(3), "s": {"a": "b"}})
    file.seek(0)
    file.write(b"MATLAB 5.0 MAT-file".ljust(116))  # in place of today's date


def _write_workbook(file):
    with xlsxwriter.Workbook(file) as book:
        book.set_properties({"created": dt.datetime(2024, 1, 1)})
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["site", "n", "waited"])
        sheet.merge_range(1, 0, 4, 0, "north")
        sheet.write_column(1, 1, [1, 2.5, True, 4])
        sheet.write_column(1, 2, [0.5, 1.5, 2, 3], book.add_format({"num_format": "[h]:mm"}))


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(content) + 1)
        stop = start + rng.choice([1, 1, 2, 8, 64])
        piece = rng.choice(PIECES).encode()
        change = rng.randrange(6)
        if change == 0:
            content[start : start + 1] = rng.randbytes(1)
        elif change == 1:
            content[start : start + 4] = rng.choice([b"\xff\xff\xff\x7f", b"\xff" * 4, bytes(4)])
        elif change == 2:
            content[start:start] = piece
        elif change == 3:
            content[start : start + len(piece)] = piece
        elif change == 4:
            del content[start:stop]
        else:
            content[start:start] = content[start:stop] * rng.choice([1, 2, 100])
    return bytes(content)


def with_mutated_member(content, rng):
    """An archive's checksums would stop nearly every change to its own bytes."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        chosen = rng.choice([name for name in old.namelist() if "/sheet1" in name] * 5 + old.namelist())
        for member in old.infolist():
            data = old.read(member)
            new.writestr(member, mutated(data, rng) if member.filename == chosen else data)
    return result.getvalue()


def with_mutated_cells(rng):
    name = rng.choice(list(CELLS))
    cells = rng.choices(CELLS[name], k=rng.choice([1, 4, 30]))
    for _ in range(rng.choice([1, 2, len(cells)])):
        row = rng.randrange(len(cells))
        cells[row] = mutated(cells[row].encode(), rng).decode(errors="ignore")
    return pl.DataFrame({"key": "k", name: cells}).write_csv().encode()


def case(files, kinds, seed, number):
    """The kind of file, and its bytes."""
    rng = random.Random(f"{seed} {number}")
    kind = rng.choice(kinds)
    if kind == "cells":
        return kind, with_mutated_cells(rng)
    if kind.endswith("-member"):
        return kind, with_mutated_member(files[kind.removesuffix("-member")], rng)
    return kind, mutated(files[kind], rng)


def read(path, number):
    if number % 4 == 0:
        list(read_batches(path, batch_bytes=1))
    else:
        load_table(path, text=True if number % 8 == 1 else ())


def serve(connection, read):
    """In the child: answer each path with None, or with the traceback of an error that is not an `InputError`."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Rust prints each panic, also those that become an InputError
    warnings.simplefilter("ignore")
    while True:
        task = connection.recv()
        try:
            read(*task)
        except InputError:
            pass
        except BaseException:
            connection.send(traceback.format_exc(limit=-4))
            continue
        connection.send(None)


class Reader:
    """The child process, started anew after an abort or a hang."""

    def __init__(self, read=read, hang_seconds=HANG_SECONDS):
        self.read = read
        self.hang_seconds = hang_seconds
        self.process = None

    def failure(self, path, number):
        if self.process is None:
            context = multiprocessing.get_context("spawn")
            self.connection, theirs = context.Pipe()
            self.process = context.Process(target=serve, args=(theirs, self.read))
            self.process.start()
            theirs.close()
        self.connection.send((path, number))
        try:
            if self.connection.poll(self.hang_seconds):
                return self.connection.recv()
            failure = "hang"
        except (EOFError, ConnectionError):
            failure = "abort"
        self.close()
        return failure

    def close(self):
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.connection.close()
            self.process = None


def fuzz(folder, *, seed, kinds=None, n_cases=sys.maxsize, seconds=float("inf")):
    """Yield each case's file and its failure, which is None if all went well. Only the files that fail are kept."""
    files = samples()
    kinds = kinds or [
        *files,
        "xlsx-member",
        "npz-member",
        "sparse-npz-member",
        "cells",
        "cells",
        "cells",
    ]
    reader = Reader()
    deadline = time.monotonic() + seconds
    try:
        for number in range(n_cases):
            if time.monotonic() > deadline:
                break
            kind, content = case(files, kinds, seed, number)
            path = folder / f"{seed}-{number}-{kind}"
            path.write_bytes(content)
            failure = reader.failure(path, number)
            if failure is None:
                path.unlink()
            yield path, failure
    finally:
        reader.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", help="only these, such as parquet, xlsx-member or cells")
    parser.add_argument("--keep", type=Path, help="the folder for the files that fail (default: a temporary one)")
    arguments = parser.parse_args()
    folder = arguments.keep or Path(tempfile.mkdtemp(prefix="fuzz-"))
    folder.mkdir(parents=True, exist_ok=True)
    n_cases = 0
    n_failures = 0
    for path, failure in fuzz(folder, seed=arguments.seed, kinds=arguments.kinds, seconds=arguments.seconds):
        n_cases += 1
        if failure:
            n_failures += 1
            print(f"{path}: {failure}", flush=True)
    print(f"{n_cases:,} cases, {n_failures:,} failed")
    return 1 if n_failures else 0


if __name__ == "__main__":
    sys.exit(main())
