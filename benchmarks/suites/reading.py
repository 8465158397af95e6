"""Reading beside polars and pandas, and encoding beside scikit-learn's ColumnTransformer."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import rarefind
from benchmarks.generated_tables import categories, mostly_missing, numbers, orders
from benchmarks.harness import cpu_seconds, scratch_folder, seconds, table_of
from benchmarks.peers import column_transformer


def tables(settings):
    rng = np.random.default_rng(0)
    frames = {
        "tall": numbers(rng, settings.rows(700_000), 20),
        "wide": numbers(rng, 1000, settings.count(10_000, tiny=100)),
        "categorical": categories(rng, settings.rows(600_000), 20, 8),
        "many-valued": categories(rng, settings.rows(500_000), 4, 100_000),
        "mostly missing": mostly_missing(rng, settings.rows(200_000)),
        "ids and dates": orders(rng, settings.rows(1_500_000)),
        "small": orders(rng, settings.rows(5000)),
    }
    return {f"{name}, {frame.height:,} × {frame.width:,}": frame for name, frame in frames.items()}


def reading_seconds(frame):
    with scratch_folder() as folder:
        path = folder / "table.csv"
        frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
        return {
            "read_table": seconds(rarefind.read_table, path, repeats=2),
            "polars": seconds(pl.read_csv, path, repeats=2),
            "polars, with dates": seconds(pl.read_csv, path, try_parse_dates=True, repeats=2),
            "pandas": seconds(pd.read_csv, path, repeats=2),
        }


def csv(settings):
    """Read a clean CSV file. `read_table` also checks each row's width, keeps padded ids and types dates."""
    yield table_of({name: reading_seconds(frame) for name, frame in tables(settings).items()}, "seconds")


def log_lines(rng, n_rows):
    """As log4j writes them, with a stack trace below one line in a thousand."""
    fields = pl.DataFrame({"ms": np.sort(rng.integers(0, 10**9, n_rows)), "user": rng.integers(0, 1000, n_rows)})
    time = pl.from_epoch(pl.col("ms") + 17 * 10**11, "ms").dt.to_string("%Y-%m-%d %H:%M:%S,%3f")
    line = pl.format("{} [main] INFO com.shop.Cart - added an item to the cart of user {}", time, "user")
    trace = "\njava.io.IOException: closed" + "\n\tat com.shop.Cart.total(Cart.java:41)" * 10
    return fields.select(pl.when(pl.col("user") == 0).then(line + trace).otherwise(line)).to_series()


def write_zeek(path, rng, n_rows):
    columns = {
        "ts": 1.7e9 + rng.random(n_rows).cumsum(),
        "uid": "C" + pl.Series(rng.integers(0, 2**62, n_rows)).cast(pl.String),
        "id.resp_p": rng.choice([53, 80, 443], n_rows),
        "proto": pl.Series(["tcp", "udp", None]).gather(rng.integers(0, 3, n_rows)),
        "duration": rng.exponential(size=n_rows),
    }
    top = "#separator \\x09\n#fields\t" + "\t".join(columns) + "\n#types\ttime\tstring\tport\tenum\tinterval\n"
    rows = pl.DataFrame(columns).write_csv(separator="\t", include_header=False, null_value="-", float_precision=6)
    path.write_text(f"{top}{rows}#close\t2024-01-01-00-00-00\n")


def write_zip(path, frame):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("table.csv", frame.write_csv())


def write_arff(path, frame):
    attributes = "".join(f"@attribute {name} real\n" for name in frame.columns)
    path.write_text(f"@relation numbers\n{attributes}@data\n{frame.write_csv(include_header=False)}")


def write_with(function, *arguments):
    """Through a buffer, since these writers add their own suffix to a path."""

    def write(path):
        content = io.BytesIO()
        function(content, *arguments)
        path.write_bytes(content.getvalue())

    return write


def formats(settings):
    """Other formats, in processor time, beside the library's own call, which neither types nor cleans text."""
    rng = np.random.default_rng(0)
    n_rows = settings.rows(1_000_000)
    table = numbers(rng, n_rows // 2, 10)
    short = table.head(n_rows // 10)
    records = short.select(pl.nth(range(5)), user=pl.struct(pl.nth(range(5, 10))))
    sparse = scipy.sparse.random_array((n_rows // 10, 5000), density=0.005, format="csr", random_state=rng)
    cases = {
        "log": (lambda path: path.write_text("\n".join(log_lines(rng, n_rows))), pl.read_lines),
        "Zeek": (
            lambda path: write_zeek(path, rng, n_rows),
            lambda path: pl.read_csv(path, separator="\t", comment_prefix="#", has_header=False, null_values="-"),
        ),
        "spaces": (lambda path: table.write_csv(path, separator=" "), lambda path: pl.read_csv(path, separator=" ")),
        "zip": (
            lambda path: write_zip(path, table),
            lambda path: pl.read_csv(zipfile.Path(path, "table.csv").read_bytes()),
        ),
        "wrapped JSON": (
            lambda path: path.write_text(f'{{"Records": {records.write_json()}}}'),
            lambda path: pl.json_normalize(json.loads(path.read_bytes())["Records"]),
        ),
        "ARFF": (lambda path: write_arff(path, short), scipy.io.arff.loadarff),
        "npz": (write_with(np.savez, table.to_numpy()), lambda path: pl.DataFrame(np.load(path)["arr_0"])),
        "mat": (
            write_with(scipy.io.savemat, {"X": table.to_numpy()}),
            lambda path: pl.DataFrame(scipy.io.loadmat(str(path))["X"]),
        ),
        "Matrix Market": (write_with(scipy.io.mmwrite, sparse), lambda path: scipy.io.mmread(path).tocsr()),
        "libsvm": (
            write_with(lambda file: dump_svmlight_file(sparse, np.ones(sparse.shape[0]), file)),
            load_svmlight_file,
        ),
    }
    results = {}
    with scratch_folder() as folder:
        path = folder / "table.data"
        for name, (write, library) in cases.items():
            write(path)
            ours = cpu_seconds(rarefind.read_table, path)
            theirs = cpu_seconds(library, path)
            results[name] = {
                "MB": path.stat().st_size / 1e6,
                "read_table": ours,
                "library": theirs,
                "ratio": ours / theirs,
            }
    yield table_of(results, "processor seconds")


def encode(frame):
    """The public way to the encoded matrix. It also finds the distinct rows, and asks a trivial question."""
    rarefind.Discovery(frame, strategy="farthest").ask()


def encoding(settings):
    """From a frame to a matrix. The peer is told to drop ids and dates; rarefind guesses, and uses the dates."""
    results = {
        name: {
            "rarefind": seconds(encode, frame, repeats=2),
            "ColumnTransformer": seconds(column_transformer().fit_transform, frame.to_pandas()),
        }
        for name, frame in tables(settings).items()
    }
    yield table_of(results, "seconds")


PARTS = [csv, formats, encoding]
