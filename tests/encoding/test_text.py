"""Prose read by its words, and columns of embeddings."""

import json
import zlib

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from prose import requests, topic_words
from scipy.spatial.distance import pdist
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds.protocol import TEXT_WEIGHT
from rarefind.encoding.ngrams import Vocabulary
from rarefind.encoding.views import robust_view
from rarefind.errors import InputError

TEXTS, _ = requests()


@pytest.fixture(scope="module")
def encoder():
    return Encoder().fit(TEXTS.to_frame())


def view_of(encoder, table):
    return robust_view(encoder.transform(table), encoder.is_indicator_)


def test_vectors_have_the_cosines_of_scikit_learns_tf_idf():
    def terms(text):
        padded = [f" {word} " for word in text.split()]
        return padded + [word[start : start + 4] for word in padded for start in range(len(word) - 3)]

    reference = TfidfVectorizer(analyzer=terms, binary=True, norm=None)
    exact = reference.fit_transform(TEXTS).toarray()
    exact[:, [term[0] == term[-1] == " " for term in reference.get_feature_names_out()]] *= 0.5
    exact = normalize(exact)
    vectors = Vocabulary.learn(TEXTS).vectors(TEXTS, 1024)  # room for each term
    assert_allclose(vectors @ vectors.T, exact @ exact.T, atol=1e-5)
    folded = Vocabulary.learn(TEXTS).vectors(TEXTS, 128)
    assert np.std(folded @ folded.T - exact @ exact.T) < 128**-0.5


def test_the_recipe_is_fixed_since_saved_models_rely_on_it():
    texts = pl.Series(["my card is lost", "the card wasn't there", "银行卡丢了 😀", "银行 карта"])
    vocabulary = Vocabulary.learn(texts)
    assert zlib.crc32(vocabulary.digests.tobytes()) == 3605937803
    assert zlib.crc32(np.rint(vocabulary.vectors(texts, 128) * 100).astype("<i8").tobytes()) == 2295342399


@pytest.mark.parametrize(
    ("text", "alike", "unlike"),
    [
        ("transfers were declined", "my transfer got declind", "where is the parcel"),
        ("моя карта заблокирована", "заблокировали карту", "где посылка"),
        ("我的银行卡丢了", "银行卡不见了怎么办", "今天天气很好"),
        ("カードをなくしました", "カードがなくなった", "今日は晴れ"),
        ("บัตรของฉันหาย", "ฉันทำบัตรหาย", "วันนี้อากาศดี"),
        ("😀 🎉 🎂", "🎂🎉", "😡💔"),
    ],
)
def test_texts_that_share_parts_of_words_are_alike_in_any_script(text, alike, unlike):
    vectors = Vocabulary.learn(TEXTS).vectors(pl.Series([text, alike, unlike]), 4096)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.1


@pytest.mark.parametrize(("n_characters", "role"), [(3, "id"), (12, "text")])
def test_chinese_sentences_are_prose_and_names_are_not(n_characters, role):
    rng = np.random.default_rng(0)
    cells = ["".join(map(chr, rng.integers(0x4E00, 0x4F00, n_characters))) for _ in range(60)]
    assert Encoder().fit({"body": cells, "size": rng.normal(size=60)}).columns_[0].role == role


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.none() | st.text(max_size=30), min_size=1, max_size=8))
def test_any_text_has_one_length_and_depends_on_no_other(encoder, cells):
    table = pl.Series("body", cells, dtype=pl.String).to_frame()
    together = view_of(encoder, pl.concat([table, TEXTS[:9].to_frame()]))
    assert_array_equal(view_of(encoder, table[:1]), together[:1])
    is_gap = encoder.columns_[0].key(table["body"]).is_null().to_numpy()
    assert_allclose(np.linalg.norm(together[: len(cells)], axis=1), np.where(is_gap, 0, TEXT_WEIGHT), rtol=1e-5)


def test_awkward_texts_are_fitted_and_read():
    junk = np.random.default_rng(0).bytes(5000).decode("latin-1")
    awkward = ["", " ", None, "???", "\0", junk, "x" * 10**6, "many words here " * 62_000, "abc где 银行 😀"]
    table = pl.concat([TEXTS, pl.Series("body", awkward)]).to_frame()
    encoder = Encoder().fit(table)
    assert (encoder.columns_[0].role, encoder.columns_[0].n_gaps) == ("text", 3)
    lengths = np.linalg.norm(view_of(encoder, table)[-len(awkward) :], axis=1)
    assert_allclose(lengths, [1.5] * 3 + [TEXT_WEIGHT] * 6, rtol=1e-5)  # a gap has only its indicator


def test_numbers_make_no_text_new_yet_keep_its_rows_apart(encoder):
    table = {"body": ["order 17 is late", "order 90210 is late", "ORDER 17 is late."]}
    assert not np.ptp(encoder.transform(table), axis=0).any()
    assert encoder.distinct_rows(table)[1].tolist() == [0, 1, 0]


def test_words_and_their_shares(encoder):
    column = encoder.columns_[0]
    words = column.words(pl.Series(["Don’t pay £30 银行", None]))
    assert words.to_list() == [["don't", "pay", "£", "银", "行"], None]
    shares = column.word_shares(pl.Series(["please", "unheard"]))
    assert_allclose(shares, [TEXTS.str.contains("please").mean(), 0])


def test_a_stored_column_holds_no_word_and_gives_the_same_vectors(encoder):
    stored = json.dumps(encoder.to_dict())
    assert not any(word in stored for word in topic_words(0))
    table = TEXTS.to_frame()
    assert_array_equal(Encoder.from_dict(json.loads(stored)).transform(table), encoder.transform(table))


@pytest.mark.parametrize("damage", [{"width": 0}, {"n_texts": 0}, {"counts": []}])
def test_a_damaged_column_is_refused(encoder, damage):
    stored = encoder.to_dict()
    stored["columns"][0] |= damage
    with pytest.raises(InputError, match="damaged"):
        Encoder.from_dict(stored)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_embedding_keeps_its_geometry_in_any_unit(dtype):
    vectors = np.random.default_rng(0).normal(size=(200, 32)) * np.geomspace(1, 0.001, 32)
    views = []
    for unit in (1, 1000):
        table = pl.DataFrame({"vector": (vectors * unit).astype(dtype)})
        encoder = Encoder.from_dict(Encoder().fit(table).to_dict())
        views.append(view_of(encoder, table))
        assert_array_equal(view_of(encoder, table[:1]), views[-1][:1])
    ratios = pdist(views[0]) / pdist(vectors)
    assert_allclose(ratios, ratios[0], rtol=1e-4)
    assert_allclose(pdist(views[1]), pdist(views[0]), rtol=1e-4)
    assert np.median(np.linalg.norm(views[0], axis=1)) == pytest.approx(TEXT_WEIGHT, rel=1e-4)


@pytest.mark.parametrize("width", [3, 32])
def test_a_short_list_or_one_in_mixed_units_is_read_as_separate_numbers(width):
    amounts = np.random.default_rng(0).lognormal(size=(200, width)) * np.geomspace(1, 1e6, width)
    assert_allclose(Encoder().fit_transform(pl.DataFrame({"list": amounts})), Encoder().fit_transform(amounts))
