"""Published chat templates give the prompts that transformers gives."""

import json

import pytest
import troupe
from troupe import _core

from tests.python_support.byte_tokenizer import write_byte_tokenizer
from tests.python_support.commands import run_command, torch_python
from tests.python_support.downloads import llama_cpp_source

pytestmark = pytest.mark.full

FAMILIES = ["meta-llama", "HuggingFaceTB", "mistralai", "Mistral", "Qwen-", "Qwen3.", "Qwen3-Coder"]
FAMILIES += ["google-gemma", "microsoft", "openai", "deepseek-ai"]

PROPERTIES = {
    "city": {"type": "string", "description": 'Such as "Zürich" <or> 東京'},
    "unit": {"type": "string", "enum": ["C", "F"], "default": "C", "description": "Its unit"},
    "days": {"type": "array", "items": {"type": "integer", "maximum": 2**64 - 1}},
    "near": {"type": "object", "properties": {"km": {"type": "number", "minimum": 1e-7}}},
    "when": {"oneOf": [{"type": "string"}, {"type": "number"}], "nullable": True},
}
SCHEMA = {"type": "object", "properties": PROPERTIES, "required": ["city"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "description": "It's\nso", "parameters": SCHEMA},
    }
    for name in ("weather", "tides")
]
ARGUMENTS = {"city": 'Zü"rich', "days": [1, 2], "near": {"km": 2.0}, "when": None, "all": True}


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def calls(*ids, arguments=ARGUMENTS):
    function = {"name": "weather", "arguments": arguments}
    return [{"id": id, "type": "function", "function": function} for id in ids]


def result(id):
    return said("tool", '{"sky": "<clear>"}', name="weather", tool_call_id=id)


ASKED = said("user", " Is it wärm?\n")
TALK = [ASKED, said("assistant", "<think>\nhm\n</think>\n\nYes. "), said("user", "Why?")]
CALL = [ASKED, said("assistant", "", tool_calls=calls("abcdefgh1")), result("abcdefgh1")]
TWO_CALLS = said("assistant", "Wait.", tool_calls=calls("abcdefgh1", "abcdefgh2"))
THOUGHT = said("assistant", "Yes.", reasoning_content="hm", thinking="hm")
CHATS = [
    {"messages": [ASKED]},
    {"messages": [said("system", "Be brief. "), *TALK]},
    {"messages": [ASKED, THOUGHT], "add_generation_prompt": False},
    {"messages": [*TALK, said("assistant", "Because ")], "continue_final_message": True},
    {"messages": TALK, "chat_template_kwargs": {"enable_thinking": False, "thinking": True}},
    {
        "messages": TALK,
        "chat_template_kwargs": {"enable_thinking": True, "reasoning_effort": "low"},
    },
    {"messages": [ASKED], "tools": TOOLS},
    {"messages": [said("system", "Be brief."), *CALL], "tools": TOOLS},
    {"messages": [*CALL, THOUGHT, said("user", "And now?")], "tools": TOOLS},
    {"messages": [ASKED, TWO_CALLS, result("abcdefgh1"), result("abcdefgh2")], "tools": TOOLS},
    {"messages": [ASKED, ASKED]},
]

BY_TRANSFORMERS = """
import json, pathlib, sys, transformers

def prompt(tokenizer, chat):
    options = {"add_generation_prompt": "continue_final_message" not in chat, **chat}
    options |= options.pop("chat_template_kwargs", {})
    try:
        return tokenizer.apply_chat_template(options.pop("messages"), tokenize=False, **options)
    except Exception:
        return None

prompts = {}
for folder in pathlib.Path(sys.argv[1]).iterdir():
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    prompts[folder.name] = [prompt(tokenizer, chat) for chat in json.loads(sys.argv[2])]
print(json.dumps(prompts))
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for file in (llama_cpp_source() / "models/templates").glob("*.jinja"):
        if file.name.startswith(tuple(FAMILIES)):
            folder = root / file.stem
            folder.mkdir()
            write_byte_tokenizer(folder)
            (folder / "tokenizer_config.json").write_text('{"bos_token": "^", "eos_token": "$"}')
            (folder / "chat_template.jinja").symlink_to(file)
    return root


def prompts_by_troupe(folder, chats):
    template = _core.ChatTemplate(folder, _core.Tokenizer(folder))
    for chat in chats:
        try:
            pieces = template.render(json.dumps(chat))
        except troupe.Error:
            yield None
            continue
        trusted = b"".join(text for text, is_trusted in pieces if is_trusted).decode()
        assert not any(word in trusted for word in ("wärm", "Zü", "東京", "tides", "<clear>"))
        yield b"".join(text for text, _ in pieces).decode()


def test_prompts_equal_those_of_transformers(models):
    wanted = json.loads(
        run_command(torch_python(), "-c", BY_TRANSFORMERS, models, json.dumps(CHATS))
    )
    assert len(wanted) >= len(FAMILIES)
    for name, prompts in wanted.items():
        assert prompts[0] is not None, name
        for chat, ours, theirs in zip(CHATS, prompts_by_troupe(models / name, CHATS), prompts):
            assert ours == theirs, (name, chat)


def test_a_chat_as_openai_clients_write_it_loses_nothing(models):
    parts = [{"type": "text", "text": "Is it warm?"}]
    called = calls("abcdefgh1", arguments=json.dumps({"city": "Bern"}))
    reply = said("assistant", None, tool_calls=called, refusal=None)
    messages = [said("developer", "Be brief."), said("user", parts), reply, result("abcdefgh1")]
    for folder in models.iterdir():
        if "tool_calls" in (folder / "chat_template.jinja").read_text():
            (prompt,) = prompts_by_troupe(folder, [{"messages": messages, "tools": TOOLS}])
            assert all(text in (prompt or "") for text in ("Is it warm?", "Bern")), folder.name
            assert not any(text in prompt for text in ('\\"city', "'text'", "None")), folder.name
