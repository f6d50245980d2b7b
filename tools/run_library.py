"""Uses a library that is built on ONNX Runtime, as its manual does. It knows nothing of Troupe.

python tools/run_library.py LIBRARY OUTPUT.json
"""

import gc
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import huggingface_hub
import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from tools.places import DEV_CACHE

SENTENCES = ["The cat sat on the mat.", "Taxes are due in April, unless you ask for more time."]
VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
WHISPER_RATE = 16_000

# What holds the sessions, the text, and the numbers.
Outcome = tuple[object, Sequence[str], ArrayLike]


def speech() -> tuple[Any, Any]:
    """Without noise, since runtimes draw different numbers."""
    from piper import PiperVoice, SynthesisConfig

    config = huggingface_hub.hf_hub_download(VOICE[0], VOICE[1] + ".json")
    voice = PiperVoice.load(huggingface_hub.hf_hub_download(*VOICE), config)
    (chunk,) = voice.synthesize(SENTENCES[0], SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return voice, chunk


def exported(kind: Any, name: str, **options: object) -> Any:
    """ONNX Runtime's turn comes first, so the export is its own."""
    folder = DEV_CACHE / "models" / f"{name.split('/')[1]}-optimum"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            kind.from_pretrained(name, export=True, use_merged=True).save_pretrained(f"{scratch}/m")
            Path(scratch, "m").rename(folder)
    return kind.from_pretrained(folder, **options)


def piper() -> Outcome:
    voice, chunk = speech()
    return voice, chunk.phonemes, chunk.audio_float_array


def rapidocr() -> Outcome:
    from PIL import Image, ImageDraw
    from rapidocr import RapidOCR

    image = Image.new("RGB", (900, 200), "white")
    ImageDraw.Draw(image).text((20, 40), "\n".join(SENTENCES), "black", font_size=32, spacing=40)
    reader = RapidOCR()
    result = reader(image)
    return reader, result.txts, [*result.scores, *result.boxes.flat]


def magika() -> Outcome:
    from magika import Magika

    judge = Magika()
    root = Path(__file__).parents[1]
    results = judge.identify_paths([root / name for name in ("dev", "README.md", "cli/main.cpp")])
    return judge, [str(each.output.label) for each in results], [each.score for each in results]


def fastembed() -> Outcome:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    folder = huggingface_hub.snapshot_download(name, allow_patterns=["*.json", "onnx/model.onnx"])
    model = TextEmbedding(name, specific_model_path=folder)
    return model, [], list(model.embed(SENTENCES))


def sentence_transformers() -> Outcome:
    from sentence_transformers import SentenceTransformer

    name, file = "sentence-transformers/all-MiniLM-L6-v2", {"file_name": "model.onnx"}
    folder = DEV_CACHE / "models/all-MiniLM-L6-v2-sentence-transformers"
    if not folder.exists():
        SentenceTransformer(name, backend="onnx", model_kwargs={"export": True}).save(str(folder))
    model = SentenceTransformer(str(folder), backend="onnx", model_kwargs=file)
    return model, [], model.encode(SENTENCES)


def optimum_t5() -> Outcome:
    from optimum.onnxruntime import ORTModelForSeq2SeqLM
    from transformers import AutoTokenizer

    name = "google-t5/t5-small"
    model = exported(ORTModelForSeq2SeqLM, name, use_io_binding=True)
    tokenizer = AutoTokenizer.from_pretrained(name)
    prompts = [f"translate English to German: {sentence}" for sentence in SENTENCES]
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    result = model.generate(**inputs, output_logits=True, return_dict_in_generate=True)
    return model, tokenizer.batch_decode(result.sequences), result.logits[-1].numpy()


def optimum_whisper() -> Outcome:
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from scipy.signal import resample_poly
    from transformers import AutoProcessor

    name = "openai/whisper-tiny"
    model, processor = exported(ORTModelForSpeechSeq2Seq, name), AutoProcessor.from_pretrained(name)
    _, chunk = speech()
    audio = resample_poly(chunk.audio_float_array, WHISPER_RATE, chunk.sample_rate)
    inputs = processor(audio, sampling_rate=WHISPER_RATE, return_tensors="pt")
    ids = model.generate(**inputs, language="en")
    return model, processor.batch_decode(ids), ids.numpy()


def main() -> None:
    library, output = sys.argv[1:]
    _holder, text, numbers = globals()[library]()
    sessions = [each for each in gc.get_objects() if type(each) is onnxruntime.InferenceSession]
    result = {
        "text": text,
        "numbers": np.ravel(numbers).tolist(),
        "reports": [session.report() for session in sessions if hasattr(session, "report")],
        "loaded_onnxruntime": "onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text(),
    }
    Path(output).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
