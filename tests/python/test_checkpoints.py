"""A checkpoint generates, and is no session."""

import pytest
import troupe

from tools import small_checkpoints as small


def test_a_generator_takes_a_folder_without_a_tokenizer(tmp_path):
    greedy = small.record("gemma3")["answers"][0]["greedy"]
    generator = troupe.Generator(small.write("gemma3", tmp_path))
    assert list(generator.generate(small.PROMPTS[0], max_tokens=len(greedy))) == greedy


def test_a_session_says_what_to_use(tmp_path):
    with pytest.raises(troupe.Error, match="or a Generator"):
        troupe.InferenceSession(small.write("llama", tmp_path))
