"""The manual's Spark job, on a local Spark."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from live_tables import assert_same_scores, model_file, orders

from rarefind import load

PAGE = Path(__file__).parents[1] / "docs" / "deploy.md"
SETTINGS = "--master local[1] --conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 pyspark-shell"


@pytest.mark.skipif(not (importlib.util.find_spec("pyspark") and shutil.which("java")), reason="needs pyspark and Java")
def test_the_spark_job_gives_the_detectors_scores(tmp_path):
    model = model_file("plain", tmp_path).rename(tmp_path / "payments.model")
    later, _ = orders(300, seed=1)
    later.write_parquet(tmp_path / "payments.parquet")
    [job] = re.findall(r"^# spark_job\.py\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    settings = {"PYSPARK_PYTHON": sys.executable, "PYSPARK_SUBMIT_ARGS": SETTINGS, "SPARK_LOCAL_IP": "127.0.0.1"}
    subprocess.run([sys.executable, "-c", job], cwd=tmp_path, env=os.environ | settings, check=True)
    assert_same_scores(pl.read_parquet(tmp_path / "scored" / "*.parquet"), load(model).assess(later))
