"""Generation, text and chat, with a tiny decoder whose 256 tokens are the bytes."""

import itertools
import json

import numpy as np
import pytest
import troupe

from tests.python.support import printed_by, python
from tests.python_support import TEST_DATA
from tests.python_support.byte_tokenizer import CHAT_TEMPLATE, write_byte_tokenizer
from tests.python_support.commands import torch_python
from tests.python_support.downloads import exported_smollm
from tests.python_support.generation import exported_decoder

LLAMA = TEST_DATA / "models/llama_dynamo"
_, PROMPT, GREEDY = exported_decoder(LLAMA)
HELLO = [{"role": "user", "content": "hé"}]
CHAT = ("-c", "import troupe._program; troupe._program.chat()")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model.onnx").symlink_to(LLAMA / "model.onnx")
    write_byte_tokenizer(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def generator():
    with troupe.Generator(LLAMA) as made:
        yield made


def continuation(generator, text, count):
    return bytes(generator.generate(text.encode(), max_tokens=count)).decode(errors="replace")


@pytest.mark.parametrize("where", [{}, {"local": 2, "placement": "pipeline"}], ids=str)
def test_gives_the_ids_that_pytorch_gave_until_the_context_is_full(where):
    with troupe.Generator(LLAMA, max_context=len(PROMPT + GREEDY), **where) as generator:
        assert list(generator.generate(PROMPT)) == GREEDY
        busy = [worker["kernels_run"] > 0 for worker in generator.report()["workers"]]
    assert busy == [True] * where.get("local", 1)


def test_stop_ids_come_from_the_folder_or_the_caller(folder):
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": GREEDY[3]}))
    generator = troupe.Generator(folder)
    assert list(generator.generate(PROMPT)) == GREEDY[:4]
    assert list(generator.generate(PROMPT, stop_ids={GREEDY[5]})) == GREEDY[:6]


def test_the_models_own_context_ends_a_generation_and_refuses_a_prompt(folder, generator, capfd):
    longest = len(PROMPT) + 5
    (folder / "onnx/genai_config.json").write_text(
        json.dumps({"model": {"context_length": longest}})
    )
    with troupe.Generator(folder) as limited:
        assert (limited.longest_context, generator.longest_context) == (longest, None)
        for most in (None, 5000):
            assert list(limited.generate(PROMPT, max_tokens=most)) == GREEDY[:5]
            assert f"longest context of {longest} tokens" in capfd.readouterr().err
        with pytest.raises(troupe.LimitError, match=f"99 tokens .* context of {longest}"):
            next(limited.generate([1] * 99))


def test_a_seed_repeats_a_sample(generator):
    def sample(**settings):
        return list(generator.generate(PROMPT, max_tokens=32, temperature=5, **settings))

    assert sample(seed=1) == sample(seed=1) != sample(seed=2)
    assert sample() != sample()
    assert sample(top_k=1) == sample(top_p=1e-6) == GREEDY


def test_penalties_biases_and_allowed_ids_change_what_is_drawn(generator):
    def made(**settings):
        return list(generator.generate(PROMPT, max_tokens=32, **settings))

    assert len(set(GREEDY)) < 32 == len(set(made(presence_penalty=100)))
    assert len(set(made(frequency_penalty=100))) == 32
    assert not set(made(repetition_penalty=100)) & set(PROMPT)
    assert made(logit_bias={9: 100}) == [9] * 32
    assert set(made(allowed_ids=[3, 40, 255], temperature=9)) == {3, 40, 255}
    assert made(min_p=1, temperature=5) == GREEDY
    with pytest.raises(TypeError, match="temprature"):
        made(temprature=1)


def test_log_probabilities_are_those_of_the_logits(generator):
    scored = list(
        generator.generate_with_logprobs(PROMPT, likeliest=2, score_prompt=True, max_tokens=4)
    )
    ids = np.array([PROMPT + GREEDY[:3]])
    session = troupe.InferenceSession(LLAMA)
    inputs = {port.name: np.zeros((1, 2, 0, 8), np.float32) for port in session.get_inputs()}
    inputs |= {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    logits = session.run(None, inputs | {"position_ids": np.arange(ids.size)[None]})[0][0]
    want = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    assert [(token.position, token.id) for token in scored] == list(enumerate(PROMPT + GREEDY[:4]))[
        1:
    ]
    for token, row in zip(scored, want, strict=True):
        assert token.logprob == pytest.approx(row[token.id], abs=1e-4)
        assert token.likeliest == pytest.approx(
            {int(id): row[id] for id in np.argsort(-row)[:2]}, abs=1e-4
        )


def test_a_reader_that_stops_cancels_the_rest():
    def kernels_for(count, most):
        generator = troupe.Generator(LLAMA, streams=1, speculation=False)
        assert (
            len(list(itertools.islice(generator.generate(PROMPT, max_tokens=most), count))) == count
        )
        # The one stream is free again.
        assert list(generator.generate(PROMPT, max_tokens=1)) == GREEDY[:1]
        return generator.report()["workers"][0]["kernels_run"]

    assert kernels_for(2, 2000) < kernels_for(32, 32)


def test_one_thread_may_read_more_generations_than_there_are_streams(generator):
    readers = [generator.generate(PROMPT, max_tokens=32) for _ in range(3)]
    assert list(zip(*readers)) == [(token,) * 3 for token in GREEDY]


@pytest.mark.parametrize(
    ("prompt", "settings", "error", "message"),
    [
        ([], {}, troupe.InputError, "empty"),
        ([256], {}, troupe.InputError, "vocabulary"),
        ([1] * 2048, {}, troupe.LimitError, "max_context"),
        ([1], {"top_p": 2}, troupe.InputError, "top_p"),
        ([1], {"seed": -1}, troupe.InputError, "seed"),
        ([1], {"timeout": 1e-9}, troupe.CancelledError, "timed out"),
        ("text", {}, troupe.InputError, "complete"),
    ],
)
def test_a_bad_request_is_refused(generator, prompt, settings, error, message):
    with pytest.raises(error, match=message):
        list(generator.generate(prompt, **settings))


def test_text_streams_in_whole_characters(folder, monkeypatch):
    generator = troupe.Generator(folder)
    assert "".join(generator.complete("héllo", max_tokens=40)) == continuation(
        generator, "héllo", 40
    )
    spoken = "a é語🙂".encode() + b"\xe8\xaa!"
    monkeypatch.setattr(generator, "generate", lambda *_, **__: (byte for byte in spoken))
    pieces = list(generator.complete("語", stop_ids=b"!"))
    assert pieces == ["a", " ", "é", "語", "🙂", "\N{REPLACEMENT CHARACTER}"]


TEMPLATES = [
    (CHAT_TEMPLATE, "^u:hé;>"),
    ("\ufeffmarked", "marked"),
    ("  {% if add_generation_prompt %}\nyes\n  {% endif %}\n", "yes\n"),
    ("{{ messages | tojson }}{{ '<' | tojson }}", '[{"role": "user", "content": "hé"}]"<"'),
    ("{% for i in range(9) %}{{ i }}{% break %}{% endfor %}{{ tools is none }}", "0True"),
    ("{% generation %}{{ strftime_now('%%') }}{% endgeneration %}", "%"),
    ("{{ raise_exception('no users') }}", troupe.InputError("no users")),
    ("{{ messages.append(1) }}", troupe.ModelError("unsafe")),
    ("{{ messages.__class__.__name__ }}", troupe.ModelError("unsafe")),
    ("{% if %}", troupe.ModelError("is bad")),
]


@pytest.mark.parametrize(("template", "want"), TEMPLATES)
def test_a_template_file_wins_and_is_rendered_in_a_sandbox(folder, template, want):
    (folder / "chat_template.jinja").write_text(template)
    generator = troupe.Generator(folder / "onnx/model.onnx")
    if isinstance(want, str):
        assert bytes(generator.apply_chat_template(HELLO)).decode() == want
        return
    with pytest.raises(type(want), match=str(want)):
        generator.apply_chat_template(HELLO)


def test_the_command_remembers_turns_and_forgets_the_oldest(folder, generator):
    def reply(prompt):
        return continuation(generator, f"^s:S;{prompt}>", 4)

    first = reply("u:one;")
    second = reply(f"u:one;a:{first};u:two;")
    long = "x" * 45
    flags = ["--system", "S", "--max-tokens", 4, "--max-context", 64]
    done = python(*CHAT, folder, *flags, input=f"one\n\ntwo\n{long}\n")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == f"{first}\n{second}\n{reply(f'u:{long};')}\n".splitlines()


def test_the_command_keeps_within_the_models_own_context(folder, generator):
    (folder / "config.json").write_text('{"max_position_embeddings": 16}')
    done = python(*CHAT, folder, "--max-tokens", 12, input=f"one\ntwo\n{'x' * 20}\n")
    replies = [continuation(generator, f"^u:{word};>", 8) for word in ("one", "two")]
    assert done.stdout.splitlines() == "".join(f"{reply}\n" for reply in replies).splitlines()
    assert done.stderr.count("ended at the model's longest context of 16") == 2
    assert (done.returncode, "25 tokens leaves no room" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("onnx/model.onnx", "no .onnx file"),
        ("tokenizer.json", "no tokenizer.json"),
        ("tokenizer_config.json", "no chat template"),
    ],
)
def test_the_command_says_what_a_folder_lacks(folder, missing, message):
    (folder / missing).unlink()
    done = python(*CHAT, folder, "--prompt", "hello")
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False)


@pytest.mark.full
def test_a_trained_model_is_prompted_and_answers_as_with_transformers():
    folder = exported_smollm()
    torch = torch_python()
    asked = {"role": "user", "content": "Say «héllo» in 日本語 🙂\n  twice."}
    chats = [
        [asked],
        [{"role": "system", "content": "Be brief."}, asked, {"role": "assistant", "content": "no"}],
    ]
    lines = printed_by(
        f"""
        import transformers
        tokenizer = transformers.AutoTokenizer.from_pretrained({str(folder)!r})
        for chat in {chats!r}:
            print(tokenizer.apply_chat_template(chat, add_generation_prompt=True))
        """,
        interpreter=torch,
    )
    generator = troupe.Generator(folder)
    assert [str(generator.apply_chat_template(chat)) for chat in chats] == lines
    want = json.loads((folder / "generation.json").read_text())
    start = "The three primary colours are"
    assert start + "".join(generator.complete(start, max_tokens=32)) == want["text"]
    question = {"role": "user", "content": "What is the capital of France?"}
    assert "".join(generator.chat([question])).startswith("The capital of France is Paris.")
