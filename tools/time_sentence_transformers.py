"""time_sentence_transformers.py MODEL THREADS times the embedding of sentences. It needs PyTorch.

Each line of its input is the JSON of some texts and of how many come at once. It answers with the
seconds that they took.
"""

import json
import sys
import time

import torch
from sentence_transformers import SentenceTransformer


def main(name: str, threads: int) -> None:
    torch.set_num_threads(threads)
    model = SentenceTransformer(name, device="cpu")
    for line in sys.stdin:
        texts, at_once = json.loads(line)
        start = time.perf_counter()
        for first in range(0, len(texts), at_once):
            model.encode(texts[first : first + at_once])
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
