import re
import string
from pathlib import Path

import torch

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def save_tiny_encoder(folder, text_file, kind="bert", **changes):
    """An encoder with random weights, which knows the lower-case words of a file."""
    import transformers

    words = sorted(set(re.findall(r"\b[a-z]{2,}\b", Path(text_file).read_text())))
    letters = string.ascii_lowercase + string.digits + string.punctuation
    vocabulary = [*SPECIAL, *words, *letters, *(f"##{letter}" for letter in letters)]
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    sizes |= {"vocab_size": len(vocabulary), "intermediate_size": 32, "pad_token_id": 0}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **sizes | changes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    numbers = {piece: number for number, piece in enumerate(vocabulary)}
    transformers.BertTokenizer(vocab=numbers).save_pretrained(folder)
    return folder
