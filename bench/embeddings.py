#!/usr/bin/env python3
"""Compares the sentences a second of /v1/embeddings with its peers', and prints a Markdown table.

python -m bench.embeddings [--model NAME] [--rounds N]

Each client sends one sentence and waits for its vector. sentence-transformers has no server, so it
runs in its own process and pays nothing for HTTP. It is given all clients' sentences at once; or,
"in bulk", the whole round's, which it sorts by length so that it pads less.
"""

import argparse
import asyncio
import contextlib
import json
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.gguf_models import FOLDER, TORCH_PYTHON, convert_to_gguf
from bench.runtimes import Failed, Flags
from bench.servers import NAME, Running, serve_llama, serve_troupe
from bench.tables import Cells, print_table, ratio_cells, with_unit
from tools.places import ROOT
from tools.published_models import hugging_face_file

WORDS = (
    "the ferry leaves harbour at dawn and reaches islands before market opens while gulls follow "
    "heavy boats of fishermen who sell their catch to buyers on a crowded quay in November"
)
Rate = Callable[[list[str], int], float]  # of these sentences from so many clients


def sentences(count: int) -> list[str]:
    """Mostly short, and now and then a paragraph."""
    lengths = [min(2 + round(random.lognormvariate(2.7, 0.8)), 200) for _ in range(count)]
    return [" ".join(random.choices(WORDS.split(), k=length)) for length in lengths]


async def ask_in_turn(port: int, texts: Iterator[str]) -> None:
    """Written out, since a library's client would take a good part of a core from the server."""
    connection = None
    for text in texts:
        reader, writer = connection = connection or await asyncio.open_connection("127.0.0.1", port)
        body = json.dumps({"model": NAME, "input": text, "encoding_format": "base64"})
        head = "POST /v1/embeddings HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
        writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        answer = (await reader.readuntil(b"\r\n\r\n")).lower()
        content = await reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
        if answer.split()[1] != b"200":
            raise Failed(content.decode())
        if b"connection: close" in answer:
            writer.close()
            connection = None
    if connection:
        connection[1].close()


def rate_of(server: Running) -> Rate:
    async def rate(texts: list[str], clients: int) -> float:
        unsent = iter(texts)
        start = time.perf_counter()
        await asyncio.gather(*(ask_in_turn(server.port, unsent) for _ in range(clients)))
        return len(texts) / (time.perf_counter() - start)

    return lambda texts, clients: asyncio.run(rate(texts, clients))


@contextlib.contextmanager
def sentence_transformers(model: str, threads: int) -> Iterator[Rate]:
    command = [TORCH_PYTHON, ROOT / "tools/time_sentence_transformers.py", model, str(threads)]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [str(word) for word in command], stdin=pipe, stdout=pipe, text=True
    ) as peer:

        def rate(texts: list[str], clients: int) -> float:
            assert peer.stdout
            print(json.dumps([texts, clients]), file=peer.stdin, flush=True)
            return len(texts) / float(peer.stdout.readline())

        yield rate


def gguf_of(model: str) -> Path:
    """It needs the files that sentence-transformers has downloaded."""
    path = FOLDER / f"{model.split('/')[-1]}-F16.gguf"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        convert_to_gguf(hugging_face_file(model, "config.json").parent, path)
    return path


def compare(model: str, threads: int, rounds: int, count: int) -> Iterator[Cells]:
    with contextlib.ExitStack() as running:
        library = running.enter_context(sentence_transformers(model, threads))
        library(sentences(32), 32)
        ours = rate_of(running.enter_context(serve_troupe(model, ["--threads", threads])))
        flags: Flags = ["--embeddings", "--threads", threads, "--parallel", 32, "--ctx-size", 16384]
        llama = rate_of(running.enter_context(serve_llama(gguf_of(model), flags)))
        rows: list[tuple[int, str, Rate, float]] = [
            (32, "sentence-transformers", library, 2),
            (32, "the same, in bulk", lambda texts, _: library(texts, len(texts)), 2),
            (32, "llama-server", llama, 2),
            (1, "sentence-transformers", library, 1),
            (1, "llama-server", llama, 1),
        ]
        for clients, name, peer, goal in rows:
            work = [sentences(count if clients > 1 else count // 4) for _ in range(rounds)]
            for rate in (ours, peer):
                rate(sentences(32), clients)
            left, right = zip(*((ours(texts, clients), peer(texts, clients)) for texts in work))
            speeds = [with_unit(left, "/s"), with_unit(right, "/s")]
            yield [str(clients), name, *speeds, *ratio_cells(left, right, goal)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sentences", type=int, default=512, help="in a round")
    given = parser.parse_args()
    random.seed(0)
    headings = ["clients", "against", "Troupe", "the other", "speed (spread)", "goal"]
    print_table(headings, compare(given.model, given.threads, given.rounds, given.sentences))


if __name__ == "__main__":
    main()
