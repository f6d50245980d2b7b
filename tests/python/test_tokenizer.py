"""Ids and text against the tokenizers library's."""

import itertools
import json
import random

import pytest
import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre
from troupe import _core

from tests.python_support.downloads import hugging_face_file
from tests.python_support.random_text import FIXED_TEXTS, random_texts

PUBLISHED = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "google-bert/bert-base-cased",
]

CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
QWEN = rf"{CONTRACTION}|{LEAD}\p{{L}}+|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}"
GPT_OSS = (
    rf"{LEAD}{UPPER}*{LOWER}+{CONTRACTION}?|{LEAD}{UPPER}+{LOWER}*{CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}"
)
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[一-龥\u3040-ゟ\u30a0-ヿ]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    f"| ?[\\p{{P}}\\p{{S}}]+[\r\n]*|{SPACES}",
]
SPECIAL = ["<unk>", "<s>", "</s>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
ADDED = [
    AddedToken("<|end|>", special=True, rstrip=True),
    AddedToken("<mask>", special=True, lstrip=True),
    AddedToken("<Think>", normalized=True),
    AddedToken("<｜é▁x｜>", normalized=False),  # noqa: RUF001
    AddedToken("<café>", normalized=False),
    AddedToken("and", single_word=True),
    AddedToken("\t\t", normalized=False),
]


def byte_level(*steps, normalizer=None, **options):
    last = pre.ByteLevel(add_prefix_space=not steps, use_regex=not steps)
    return {
        "model": models.BPE(**options),
        "normalizer": normalizer,
        "pre_tokenizer": pre.Sequence([*steps, last]),
        "post_processor": processors.Sequence(
            [processors.ByteLevel(), processors.RobertaProcessing(("</s>", 2), ("<s>", 1))]
        ),
        "decoder": decoders.ByteLevel(),
    }


def sentence_piece(normalizer=None, pre_tokenizer=None, stripped=1):
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    return {
        "model": models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": processors.TemplateProcessing(
            "<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)]
        ),
        "decoder": decoders.Sequence([*steps, decoders.Strip(" ", stripped, 0)]),
    }


def isolating(*patterns):
    return [pre.Split(Regex(pattern), "isolated") for pattern in patterns]


METASPACES = normalizers.Replace(" ", "▁")
TRAINED = {
    "gpt2": byte_level(),
    "qwen": byte_level(*isolating(QWEN), normalizer=normalizers.NFC()),
    "gpt-oss": byte_level(*isolating(GPT_OSS), ignore_merges=True),
    "deepseek": byte_level(*isolating(*DEEPSEEK), normalizer=normalizers.Sequence([])),
    "phi4": byte_level(pre.Split(Regex(QWEN), "removed", invert=True)),
    "llama2": sentence_piece(normalizers.Sequence([normalizers.Prepend("▁"), METASPACES])),
    "mistral": sentence_piece(pre_tokenizer=pre.Metaspace(prepend_scheme="first", split=False)),
    "gemma": sentence_piece(METASPACES, pre.Split(" ", "merged_with_previous"), stripped=0),
    "unigram": {
        "model": models.Unigram(),
        "normalizer": normalizers.Sequence(
            [normalizers.NFKC(), normalizers.Strip(), normalizers.Replace(Regex(" {2,}"), " ")]
        ),
        "pre_tokenizer": pre.Metaspace(),
        "decoder": decoders.Metaspace(),
    },
    "word pieces": {
        "model": models.WordPiece(unk_token="<unk>"),
        "normalizer": normalizers.Sequence(
            [normalizers.NFKD(), normalizers.Lowercase(), normalizers.StripAccents()]
        ),
        "pre_tokenizer": pre.Whitespace(),
        "post_processor": processors.BertProcessing(("</s>", 2), ("<s>", 1)),
        "decoder": decoders.WordPiece(),
    },
    "no decoder": {
        "model": models.BPE(unk_token="<unk>"),
        "pre_tokenizer": pre.Sequence(
            [
                pre.Punctuation("contiguous"),
                pre.Digits(),
                pre.Split("e", "merged_with_next"),
                pre.Split(Regex(r"\s"), "merged_with_previous"),
            ]
        ),
    },
}


def train(model, **stages):
    tokenizer = tokenizers.Tokenizer(model)
    for name, stage in stages.items():
        setattr(tokenizer, name, stage)
    common = {"vocab_size": 1200, "show_progress": False, "special_tokens": SPECIAL}
    if isinstance(model, models.Unigram):
        trainer = trainers.UnigramTrainer(**common, unk_token="<unk>")
    elif isinstance(model, models.WordPiece):
        trainer = trainers.WordPieceTrainer(**common)
    else:
        trainer = trainers.BpeTrainer(**common)
    # Unigram's trainer would learn a second token of that name.
    texts = [text.replace("<s>", "") for text in random_texts(300, seed=2)]
    tokenizer.train_from_iterator(texts, trainer)
    return with_byte_tokens(tokenizer) if getattr(model, "byte_fallback", False) else tokenizer


def with_byte_tokens(tokenizer):
    """A trainer could add them only as special tokens."""
    settings = json.loads(tokenizer.to_str())
    vocabulary = settings["model"]["vocab"]
    vocabulary |= {token: len(vocabulary) + byte for byte, token in enumerate(BYTES)}
    return tokenizers.Tokenizer.from_str(json.dumps(settings))


def assert_agrees(theirs, folder):
    theirs.no_truncation()
    theirs.no_padding()
    ours = _core.Tokenizer(folder)
    added = [token.content for token in theirs.get_added_tokens_decoder().values()]
    texts = FIXED_TEXTS + random_texts(400, added)

    def encode(text, framed):
        return ours.encode([(text.encode(), True)], framed)

    for text in texts:
        assert encode(text, True) == theirs.encode(text).ids, ascii(text)
    for first, second in itertools.pairwise(FIXED_TEXTS):
        pair = theirs.encode(first, second)
        assert ours.frame(encode(first, False), encode(second, False)) == (pair.ids, pair.type_ids)

    dice = random.Random(1)
    scrambled = [dice.choices(range(theirs.get_vocab_size() + 9), k=9) for _ in range(200)]
    for ids in [encode(text, True) for text in texts] + scrambled:
        for skips_special in (True, False):
            decoder = _core.StreamDecoder(ours, skips_special, [])
            streamed = "".join(map(decoder.push, ids)) + decoder.finish()
            assert streamed == theirs.decode(ids, skips_special), ids


@pytest.mark.parametrize("kind", TRAINED)
def test_a_trained_tokenizer_agrees(kind, tmp_path):
    theirs = train(**TRAINED[kind])
    theirs.add_tokens(ADDED)
    theirs.save(str(tmp_path / "tokenizer.json"))
    assert_agrees(tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")), tmp_path)


@pytest.mark.parametrize("repository", PUBLISHED)
def test_a_published_tokenizer_agrees(repository, tmp_path):
    file = hugging_face_file(repository, "tokenizer.json")
    # The library reads no config beside it.
    (tmp_path / "tokenizer.json").symlink_to(file)
    assert_agrees(tokenizers.Tokenizer.from_file(str(file)), tmp_path)
