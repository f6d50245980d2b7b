"""What an encoder does not implement, and inputs that it cannot take, are refused by name."""

import json
import re

import numpy as np
import pytest
import troupe

from tests.python_support.small_encoders import ENCODERS, write_json
from tools import small_checkpoints as small

MODEL, MODULE = "config.json", "sentence_bert_config.json"
POOLING, DENSE = "1_Pooling/config.json", "2_Dense/config.json"
LIBRARY = "config_sentence_transformers.json"


def assert_refused(folder, message):
    with pytest.raises(troupe.Error, match=re.escape(message)):
        troupe.InferenceSession(folder)


@pytest.mark.parametrize(
    ("name", "file", "settings", "message"),
    [
        ("bert", MODEL, {"model_type": "electra"}, "are BERT, RoBERTa, XLM-RoBERTa, MPNet"),
        ("bert", MODEL, {"position_embedding_type": "relative_key"}, '= "relative_key" is not'),
        ("roberta", MODEL, {"is_decoder": True}, "is_decoder = true is not supported"),
        ("bert", MODEL, {"hidden_act": "mish"}, 'hidden_act = "mish" is not supported'),
        ("bert", MODEL, {"pruned_heads": {"0": [1]}}, "pruned_heads = {...} is not supported"),
        ("bert", MODEL, {"num_attention_heads": 5}, "5 attention heads cannot share"),
        ("bert", MODEL, {"num_hidden_layers": 1}, "has no use in this family"),
        ("bert", MODEL, {"num_hidden_layers": 10**6}, 'no tensor "encoder.layer.2.attention'),
        ("bert", MODEL, {"vocab_size": 255}, 'word_embeddings.weight" has the shape [256,64]'),
        ("roberta", MODEL, {"pad_token_id": 159}, "pad_token_id = 159 is not supported"),
        ("mpnet", MODEL, {"relative_attention_num_buckets": 64}, "num_buckets = 64 is not"),
        ("bert_bare", MODEL, {"architectures": ["BertForTokenClassification"]}, "TokenClass"),
        ("bert_bare", MODEL, {"architectures": ["BertForQuestionAnswering"]}, "QuestionAnswering"),
        ("bert_reranker", MODEL, {"architectures": None}, '"classifier.bias" has no use'),
        ("bert_reranker", MODEL, {"num_labels": 2}, '"classifier.weight" has the shape [1,64]'),
        ("bert_reranker", LIBRARY, {"activation_fn": "my.Tanh"}, '= "my.Tanh" is not supported'),
        ("bert", LIBRARY, {"default_prompt_name": "query"}, 'default_prompt_name = "query"'),
        ("bert", MODULE, {"transformer_task": "fill-mask"}, f"{MODULE}: the setting transformer_"),
        ("bert", MODULE, {"config_args": {"hidden_act": "relu"}}, "config_args = {...} is not"),
        ("bert", MODULE, {"max_seq_length": "long"}, 'max_seq_length is "long", not a whole'),
        ("bert", POOLING, {"pooling_mode": ["cls", "median"]}, 'pooling_mode = "median" is not'),
        ("bert", POOLING, {"pooling_mode": []}, "pooling_mode = [...] is not supported"),
        ("bert", POOLING, {"pooling_mode_median": True}, "pooling_mode_median = true is not"),
        ("bert", POOLING, {"include_prompt": False}, "include_prompt = false is not supported"),
        ("roberta", DENSE, {"activation_function": "torch.nn.ELU"}, '"torch.nn.ELU" is not'),
        ("roberta", DENSE, {"module_output_name": "scores"}, 'module_output_name = "scores"'),
        ("roberta", DENSE, {"out_features": 47}, '"2_Dense.linear.weight" has the shape [48,64]'),
        ("roberta", DENSE, {"bias": False}, '"2_Dense.linear.bias" has no use'),
    ],
)
def test_a_setting(name, file, settings, message, tmp_path):
    path = ENCODERS[name].write(tmp_path) / file
    write_json(path, (json.loads(path.read_text()) if path.exists() else {}) | settings)
    assert_refused(tmp_path, message)


@pytest.mark.parametrize(
    ("index", "change", "message"),
    [
        (3, {"type": "sentence_transformers.models.LSTM"}, 'models.LSTM" of modules.json: it is'),
        (3, {"type": "custom.Normalize"}, 'module "custom.Normalize" of modules.json: it is not'),
        (1, {"type": "sentence_transformers.models.Normalize"}, "not in this place"),
        (0, {"path": "0_Transformer"}, 'path = "0_Transformer" is not supported'),
        (1, {"path": "elsewhere"}, '"elsewhere/config.json" is missing'),
        (2, {"path": "../model/2_Dense"}, "must lie in the model's folder"),
        (2, {"type": None}, "the setting type is missing"),
    ],
)
def test_a_module(index, change, message, tmp_path):
    path = ENCODERS["roberta"].write(tmp_path / "model") / "modules.json"
    modules = json.loads(path.read_text())
    modules[index] |= change
    write_json(path, modules)
    assert_refused(path.parent, message)


def test_generating(tmp_path):
    with pytest.raises(troupe.ModelError, match="BERT is an encoder"):
        troupe.Generator(ENCODERS["bert_reranker"].write(tmp_path))


def test_a_tensor_that_nothing_reads(tmp_path):
    encoder = ENCODERS["bert_bare"]
    tensors = encoder.tensors | {"linear.weight": np.zeros((8, 64), np.float32)}
    assert_refused(small.write_folder(tmp_path, encoder.config, tensors), '"linear.weight" has no')


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("bert", {"input_ids": [[5] * 161]}, "has 161 tokens, but the model takes from 1 to 160"),
        ("mpnet", {"input_ids": [[5] * 159]}, "has 159 tokens, but the model takes from 1 to 158"),
        ("bert", {"input_ids": [[]]}, "a sequence has 0 tokens"),
        ("bert", {"input_ids": [[256]]}, "input_ids holds 256, but the model takes from 0 to 255"),
        ("bert", {"input_ids": [[-1]]}, "input_ids holds -1"),
        ("bert", {"attention_mask": [[1, 2]]}, "attention_mask holds 2"),
        ("bert", {"attention_mask": [[1]]}, "attention_mask has the shape [1,1], not [1,2]"),
        ("roberta", {"token_type_ids": [[0, 1]]}, "token_type_ids holds 1"),
    ],
)
def test_an_input(name, inputs, message, tmp_path):
    session = troupe.InferenceSession(ENCODERS[name].write(tmp_path))
    good = {"input_ids": np.array([[5, 6]])}
    with pytest.raises(troupe.Error, match=re.escape(message)):
        session.run(None, good | {name: np.array(rows, np.int64) for name, rows in inputs.items()})
    assert session.run(None, good)[0].shape == (1, 2, 64)
