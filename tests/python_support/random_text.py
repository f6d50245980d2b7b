"""Seeded text that reaches the corners of a tokenizer."""

import functools
import random
import unicodedata
from collections.abc import Sequence

FIXED_TEXTS = [
    "",
    " ",
    "Hello, world! It's 2024; they'LL pay $1,234.56 (or 1000000 ¥) ~ don't.",
    "  two spaces,\ta tab,\r\na break\n\n\nand an end   ",
    "def f(x):\n    return x**2 // 3  # naïve\n\n\t</b><s> a > </p>",
    "Größe, İstanbul, ΟΔΟΣ, приветМир, e\u0301, ﬁ, ①, ２, ｶﾞ, ™",  # noqa: RUF001
    "日本語のテキスト、中文。한국어 \u1100\u1161\u11a8 가\u11a7 हिन्दी ไทย عربى",
    "🙂👩\u200d👩\u200d👧 🇫🇷 \ufffd \ufeff\u200b\u00ad \x00\x07\x1c\x85\xa0\u180e\u2028\u3000▁ ▁▁",
    "a" * 300 + " " * 70 + "\n" * 70 + "9" * 50,
]

_SMALL_WORDS = ["the", "The", "and", "HTTP", "tokenizing", "'s", "'T", "123", "...", "/", "##"]
_SPACES = [" ", " ", " ", "  ", "\n", "\n\n", "\t", "\r\n"]


@functools.cache
def _settled_characters() -> list[str]:
    """Those of the same category since Unicode 3.2: libraries' tables differ in age."""
    old = unicodedata.ucd_3_2_0
    return [
        letter
        for letter in map(chr, [*range(0x3500), *range(0xAC00, 0xAD00), *range(0xF8F0, 0x1E000)])
        if old.category(letter) == unicodedata.category(letter) != "Cn"
    ]


def random_texts(count: int, tokens: Sequence[str] = (), seed: int = 1) -> list[str]:
    """Some of them have one of `tokens`, whole or in part."""
    dice = random.Random(seed)
    fixed = "".join(FIXED_TEXTS[:-1])

    def fragment() -> str:
        start = dice.randrange(len(fixed))
        token = dice.choice(tokens or _SMALL_WORDS)
        return dice.choice(
            [
                dice.choice(_SMALL_WORDS),
                dice.choice(_SPACES),
                dice.choice(_SPACES),
                chr(dice.randrange(0x80)),
                dice.choice(_settled_characters()),
                fixed[start : start + dice.randrange(12)],
                dice.choice([token, token, token[:-1]]),
            ]
        )

    return ["".join(fragment() for _ in range(dice.randrange(1, 20))) for _ in range(count)]
