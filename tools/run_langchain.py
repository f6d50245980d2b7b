"""run_langchain.py URL prints what LangChain's stock clients get from "chat" and "embed" there."""

import json
import sys
from typing import Literal

import pydantic
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings


class Verdict(pydantic.BaseModel):
    mood: Literal["glad", "sad"]


@tool
def square(number: Literal[2, 3]) -> int:
    """Multiplies a number by itself."""
    return number * number


def main(url: str) -> None:
    where = {"base_url": url, "api_key": "unused", "max_retries": 0}
    question = HumanMessage("What is the capital of France?")
    results: dict[str, object] = {}
    for api, uses_responses in (("chat", False), ("responses", True)):
        options = where | {"temperature": 0, "use_responses_api": uses_responses}
        chat = ChatOpenAI(model="chat", max_tokens=30, **options)
        caller = ChatOpenAI(model="caller", max_tokens=200, **options)
        called = caller.bind_tools([square], tool_choice="square").invoke([question])
        squared = square.invoke(called.tool_calls[0])
        results[api] = {
            "whole": chat.invoke([question]).text,
            "streamed": "".join(chunk.text for chunk in chat.stream([question])),
            "mood": chat.with_structured_output(Verdict).invoke("I won!").mood,
            "squared": squared.content,
            "follow_up": caller.bind_tools([square]).invoke([question, called, squared]).text,
        }
    # By default it sends the ids of OpenAI's own tokenizer.
    embedder = OpenAIEmbeddings(model="embed", check_embedding_ctx_length=False, **where)
    results["vectors"] = embedder.embed_documents(["A cat sleeps.", "A kitten naps.", "Tax law"])
    print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
