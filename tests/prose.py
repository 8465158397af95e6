"""Generated requests on known topics, and a text model small enough to build in a test."""

import json
import string

import numpy as np
import polars as pl

FILLERS = ["please", "can", "you", "my", "the", "is", "why", "how", "today", "again", "help", "with", "about", "not"]


def topic_words(topic, n_words=10):
    rng = np.random.default_rng([topic, 1])
    return ["".join(rng.choice(list(string.ascii_lowercase), rng.integers(5, 9))) for _ in range(n_words)]


def requests(sizes=(100, 100, 100), *, seed=0, odd_share=0.0):
    """A shuffled column of texts and their topics. A share of the texts also have several words of their own."""
    rng = np.random.default_rng(seed)
    topics = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    vocabularies = [topic_words(topic) for topic in range(len(sizes))]
    texts = []
    for row, topic in enumerate(topics):
        words = [*rng.choice(vocabularies[topic], 4, replace=False), *rng.choice(FILLERS, 4, replace=False)]
        if rng.random() < odd_share:
            words += topic_words(1000 + row, 6)
        texts.append(" ".join(rng.permutation(words)))
    return pl.Series("body", texts), topics


def write_model(folder, *, seed=0, width=24):
    """A tokenizer of single letters and a network that looks each one up. Returns the table of their vectors."""
    from onnx import TensorProto, helper, numpy_helper

    letters = string.ascii_lowercase
    tokens = ["[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters)]
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: position for position, token in enumerate(tokens)},
        },
    }
    table = np.random.default_rng(seed).normal(size=(len(tokens), width)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "look-up",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, ["texts", "tokens", width])],
        [numpy_helper.from_array(table, "table")],
    )
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "model.onnx").write_bytes(network.SerializeToString())
    return dict(zip(tokens, table, strict=True))
