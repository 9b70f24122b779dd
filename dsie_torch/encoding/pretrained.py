"""Open a Hugging Face model without running its author's code or reading a pickle."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from dsie_torch.errors import InputError, require
from dsie_torch.io.files import StrPath

try:
    import transformers
    from huggingface_hub import snapshot_download
except ImportError as error:
    raise InputError("an encoder needs an extra: pip install 'transformers>=5,<6'") from error

UNUSED = "pooler."  # a layer that many checkpoints lack, and that nothing here reads
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
_JOBS = {
    "encoder": "AutoModel",
    "entailment model": "AutoModelForSequenceClassification",
    "tagger": "AutoModelForTokenClassification",
}
_SAFE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


@contextmanager
def quiet() -> Iterator[None]:
    """The library would list each weight that is left out, and draw a bar for the rest."""
    log = transformers.logging
    level, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(level)
        if bars:
            log.enable_progress_bar()


def _folder_of(name: StrPath, called: str) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    try:
        with quiet():
            return Path(snapshot_download(str(name), allow_patterns=_FILES, ignore_patterns="*/*"))
    except Exception as error:  # those of the hub's HTTP client share no base with its own
        problem = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(f"{called} is no folder, and cannot be fetched: {problem}") from error


def open_pretrained(
    name: StrPath, layers: int | None, share: float, job: str = "encoder"
) -> tuple[Any, Any]:
    """The tokenizer, and the model cut to its first `layers`, or else to that `share` of them."""
    folder = _folder_of(name, called := f"{job} {name}")
    require((folder / "config.json").is_file(), f"{called} has no config.json")
    require(
        any(folder.glob("model*.safetensors")),
        f"{called} has no model.safetensors; pickled weights can run code and are not read",
    )
    try:
        with quiet():
            config = transformers.AutoConfig.from_pretrained(folder, **_SAFE)
            require(job != "encoder" or not config.is_encoder_decoder, "it has a decoder too")
            depth = config.num_hidden_layers
            require((layers or 0) <= depth, f"scorer.layers is {layers}, but it has {depth}")
            config.num_hidden_layers = layers or round(depth * share)
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[: config.num_hidden_layers]
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFE)
            model, report = getattr(transformers, _JOBS[job]).from_pretrained(
                folder,
                config=config,
                use_safetensors=True,
                dtype=torch.float32,
                attn_implementation="eager",  # a config could name a kernel to be downloaded
                output_loading_info=True,
                **_SAFE,
            )
            if model._supports_sdpa:
                model.set_attn_implementation("sdpa")
        # The library would fill both gaps in silence: with noise, and with unknown tokens.
        missing = sorted(key for key in report["missing_keys"] if not key.startswith(UNUSED))
        require(not missing, f"its weights lack {missing[:1]}")
        require(
            len(tokenizer) > len(tokenizer.all_special_ids), "its tokenizer's files are missing"
        )
        require(tokenizer.is_fast, "its tokenizer gives no character offsets")
    except (OSError, ValueError, RuntimeError, AttributeError, SafetensorError) as error:
        problem = str(error).strip().splitlines()[0]
        raise InputError(f"{called} cannot be used: {problem}") from error
    return tokenizer, model
