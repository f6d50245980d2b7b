"""Embeddings and reranking, against the same models in NumPy."""

import numpy as np
import openai
import pytest
from tokenizers import Tokenizer, processors

from tests.python_support import Worker, assert_agree
from tests.python_support.scripted_model import openai_client
from tests.python_support.server import Server, answer_on
from tests.python_support.small_encoders import ENCODERS, write_json

EMBEDDINGS = "/v1/embeddings"
TEXTS = ["one", "a longer one", "two", "Zürich", "x"]


def reference(encoder, folder, *texts):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    encoding = tokenizer.encode(*texts)
    rows = encoding.ids, encoding.attention_mask, encoding.type_ids
    names = "input_ids", "attention_mask", "token_type_ids"
    outputs = encoder.outputs({name: np.array([row]) for name, row in zip(names, rows)})
    return list(outputs.values())[-1][0].astype(np.float32)


def embed(client, inputs, **options):
    answer = client.embeddings.create(model="m", input=inputs, **options)
    assert [each.index for each in answer.data] == list(range(len(answer.data)))
    return np.array([each.embedding for each in answer.data], np.float32)


@pytest.mark.parametrize("name", [name for name, each in ENCODERS.items() if each.modules])
def test_an_embedding_is_the_same_in_any_company(name, tmp_path):
    encoder = ENCODERS[name]
    texts = [*TEXTS, *("the ferry leaves at nine " * count for count in (1, 2, 6))]
    with Server(encoder.write(tmp_path)) as server, openai_client(server) as client:
        vectors = embed(client, texts)
        assert_agree(vectors, np.array([reference(encoder, tmp_path, text) for text in texts]))
        assert np.array_equal(vectors, [embed(client, text)[0] for text in texts])


def test_the_inputs_of_several_clients_share_a_batch(tmp_path):
    model = ENCODERS["bert"].write(tmp_path)
    with Worker() as worker, Server(model, "--workers", worker.address) as server:
        alone = [server.ask(EMBEDDINGS, {"input": text}).body for text in TEXTS]
        with worker.frozen():
            begun = [server.begin(EMBEDDINGS, {"input": text}) for text in TEXTS]
            server.wait_for_load(len(TEXTS), 0)
        assert [answer_on(connection).body for connection in begun] == alone
        assert server.metric("troupe_batches_total") > 0


def test_both_encodings_and_the_longest_input(tmp_path):
    encoder = ENCODERS["bert"]
    with Server(encoder.write(tmp_path)) as server, openai_client(server) as client:
        in_base64 = embed(client, TEXTS)
        assert np.array_equal(in_base64, embed(client, TEXTS, encoding_format="float"))
        longest = [1] * encoder.longest
        assert len(np.unique(embed(client, [longest] * 100), axis=0)) == 1
        with pytest.raises(openai.BadRequestError, match=f"{len(longest)} .* {len(longest) + 1}"):
            embed(client, [*longest, 1])
        with pytest.raises(openai.BadRequestError, match="dimensions"):
            embed(client, "one", dimensions=3)
        with pytest.raises(openai.BadRequestError, match="cannot generate"):
            client.completions.create(model="m", prompt="one")
        assert server.ask("/v1/rerank", {"query": "a", "documents": ["b"]}).status == 400


def test_the_ids_of_another_tokenizer_are_refused(tmp_path):
    ENCODERS["bert"].write(tmp_path)
    tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    frame = [("[", ord("[")), ("]", ord("]"))]
    tokenizer.post_processor = processors.TemplateProcessing("[ $A ]", special_tokens=frame)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    with Server(tmp_path) as server, openai_client(server) as client:
        assert np.array_equal(embed(client, list(b"[one]")), embed(client, "one"))
        with pytest.raises(openai.BadRequestError, match="begin with 91 and end with 93"):
            embed(client, list(b"one"))


def test_a_default_prompt_and_lower_case_apply(tmp_path):
    encoder = ENCODERS["bert"]
    encoder.write(tmp_path)
    write_json(tmp_path / "sentence_bert_config.json", {"do_lower_case": True})
    prompts = {"prompts": {"query": "Q: "}, "default_prompt_name": "query"}
    write_json(tmp_path / "config_sentence_transformers.json", prompts)
    with Server(tmp_path) as server, openai_client(server) as client:
        assert_agree(embed(client, "ÜBER")[0], reference(encoder, tmp_path, "q: über"))


def test_reranking_gives_the_best_first(tmp_path):
    encoder = ENCODERS["bert_reranker"]
    encoder.write(tmp_path)
    logits = np.array([reference(encoder, tmp_path, "why", text)[0] for text in TEXTS])
    best = np.argsort(-logits)[:3]
    with Server(tmp_path) as server:
        request = {"model": "m", "query": "why", "documents": TEXTS, "top_n": 3}
        results = server.ask("/v1/rerank", request).json["results"]
        assert server.ask(EMBEDDINGS, {"input": "one"}).status == 400
    assert [each["index"] for each in results] == list(best)
    scores = np.array([each["relevance_score"] for each in results], np.float32)
    assert_agree(scores, 1 / (1 + np.exp(-logits[best])))
