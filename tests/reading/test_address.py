import os
import pickle
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarefind import InputError, read_table
from rarefind.reading.address import Address, as_location


@pytest.mark.parametrize(
    ("given", "public", "name"),
    [
        ("postgresql://ann:pw@db/shop", "ann@db/shop", "db-shop"),
        ("postgres://ann@db:5433/shop", "ann@db:5433/shop", "db-5433-shop"),
        ("postgresql+psycopg2://ann@corp:pw@db/shop", "ann@corp@db/shop", "db-shop"),
        (
            "jdbc:postgresql://db/shop?user=ann&password=p@w&sslmode=require",
            "db/shop?user=ann&sslmode=require",
            "db-shop",
        ),
        ("postgresql://db:5432/shop?user=ann@corp", "db:5432/shop?user=ann@corp", "db-5432-shop"),
        ("postgresql:///shop?host=/run/pg&sslpassword=pw", "/shop?host=/run/pg", "shop-run-pg"),
        (Path("postgresql://ann:pw@db/shop"), "ann@db/shop", "db-shop"),
    ],
)
def test_an_address_shows_no_password_and_names_a_project(given, public, name):
    address = as_location(given)
    assert f"{address}" == f"postgresql://{public}"
    assert os.fspath(address) == address.name == f"postgresql-{name}"
    assert as_location(address) is address


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.text("ab1:/@?#&[] é\n", max_size=8), st.booleans())
def test_a_password_of_any_characters_goes_only_to_the_server(middle, is_escaped):
    password = f"zq{middle}qz"
    escaped = quote(password, safe="")
    written = escaped if is_escaped else password
    for text in (f"postgresql://ann:{written}@db/shop", f"postgresql://ann@db/shop?password={written}"):
        address = as_location(text)
        assert str(address) == "postgresql://ann@db/shop"
        assert address.with_secrets() == f"postgresql://ann@db/shop?password={escaped}"
        assert "zq" not in f"{address!r} {pickle.dumps(address)}"


@pytest.mark.parametrize("text", ["table.csv", "C:/data/table.csv", "a:b.csv", "password=x.csv"])
def test_a_path_stays_a_path(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("password=x.csv").touch()
    assert not isinstance(as_location(text), Address)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mysql://ann:hunter2@127.0.0.1/shop", "cannot read a mysql:// address"),
        ("host=127.0.0.1 password=hunter2", "postgresql://USER@HOST"),
    ],
)
def test_another_kind_of_address_is_refused_without_its_password(text, message):
    with pytest.raises(InputError, match=message) as caught:
        read_table(text)
    assert "hunter2" not in str(caught.value)
