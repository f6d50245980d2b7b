"""Renders a model's chat template as the transformers library does."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from troupe._errors import InputError, ModelError
from troupe._extras import extra
from troupe._model_folder import read_object

with extra("text"):
    import jinja2.ext
    import jinja2.nodes
    import jinja2.parser
    import jinja2.sandbox

_SPECIAL_TOKENS = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]


class ChatTemplate:
    def __init__(self, folder: Path) -> None:
        config = read_object(folder / "tokenizer_config.json")
        self._special_tokens = _special_tokens(folder, config)
        # A template is a program that came with a download.
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, jinja2.ext.loopcontrols]
        )
        sandbox.filters["tojson"] = _to_json
        sandbox.globals["raise_exception"] = _refuse
        sandbox.globals["strftime_now"] = lambda form: datetime.now().strftime(form)
        try:
            self._templates = {
                name: sandbox.from_string(text) for name, text in _sources(folder, config).items()
            }
        except (jinja2.TemplateError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise ModelError(f"the chat template of {folder} is bad: {error}") from None
        if "default" not in self._templates:
            raise ModelError(f"{folder} has no chat template")

    def render(self, messages: Sequence[Mapping[str, Any]], variables: Mapping[str, Any]) -> str:
        uses_tools = variables.get("tools") is not None and "tool_use" in self._templates
        template = self._templates["tool_use" if uses_tools else "default"]
        defaults = {"tools": None, "documents": None, "add_generation_prompt": True}
        try:
            return template.render(
                {**self._special_tokens, **defaults, **variables, "messages": messages}
            )
        except InputError:
            raise
        except Exception as error:  # A template's expressions can raise whatever Python's do.
            raise ModelError(f"the chat template failed: {error}") from error


class _Generation(jinja2.ext.Extension):
    """{% generation %} marks the assistant's words for training, and changes nothing here."""

    tags = {"generation"}  # noqa: RUF012 (jinja2 declares it so)

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        next(parser.stream)
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), True))


def _sources(folder: Path, config: Mapping[str, Any]) -> dict[str, str]:
    file = folder / "chat_template.jinja"
    if file.is_file():
        return {"default": file.read_text(encoding="utf-8-sig")}
    given = config.get("chat_template") or []
    if isinstance(given, str):
        return {"default": given}
    return {entry["name"]: entry["template"] for entry in given}


def _special_tokens(folder: Path, config: Mapping[str, Any]) -> dict[str, Any]:
    # Folders from before the config listed every added token keep them in a file of their own.
    if "added_tokens_decoder" not in config:
        config = {**config, **read_object(folder / "special_tokens_map.json")}
    given = {name: config[name] for name in _SPECIAL_TOKENS if config.get(name)}
    return {
        name: token.get("content") if isinstance(token, dict) else token
        for name, token in given.items()
    }


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _refuse(message: str) -> NoReturn:
    raise InputError(f"the chat template refuses these messages: {message}")
