"""BERT and ResNet."""

import torch
import transformers
from torch import Tensor, nn

from tools.torch_models.cases import Case, Inputs, padding_mask, randomize


class Bert(nn.Module):
    def __init__(self, config: transformers.BertConfig) -> None:
        super().__init__()
        self.bert = transformers.BertModel(config)

    def forward(self, input_ids: Tensor, mask: Tensor, token_type_ids: Tensor) -> Inputs:
        result = self.bert(input_ids, attention_mask=mask, token_type_ids=token_type_ids)
        return result.last_hidden_state, result.pooler_output


def bert_case(size: str, exporter: str) -> Case:
    if size == "full":
        config = transformers.BertConfig(
            hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
        )
        shapes = [(1, 128), (4, 37)]
    else:
        config = transformers.BertConfig(
            vocab_size=256,
            hidden_size=48,
            num_hidden_layers=3,
            num_attention_heads=4,
            intermediate_size=192,
            max_position_embeddings=128,
        )
        shapes = [(1, 16), (3, 11), (2, 37)]

    def sample(batch: int, length: int) -> Inputs:
        input_ids = torch.randint(config.vocab_size, (batch, length))
        second_sentence = (torch.arange(length) >= length // 2).long().repeat(batch, 1)
        return input_ids, padding_mask(batch, length), second_sentence

    module = Bert(config).eval()
    randomize(module)
    tokens = {0: "batch", 1: "sequence"}
    return Case(
        module,
        inputs={"input_ids": tokens, "attention_mask": tokens, "token_type_ids": tokens},
        outputs={"last_hidden_state": tokens, "pooler_output": {0: "batch"}},
        example=sample(2, 9),
        data_sets=[sample(*shape) for shape in shapes],
    )


class ResNet(nn.Module):
    def __init__(self, config: transformers.ResNetConfig) -> None:
        super().__init__()
        self.network = transformers.ResNetForImageClassification(config)

    def forward(self, pixel_values: Tensor) -> Inputs:
        return (self.network(pixel_values).logits,)


def resnet_case(size: str, exporter: str) -> Case:
    if size == "full":
        config = transformers.ResNetConfig(num_labels=1000)
        side, batches = 224, [1, 2]
    else:
        config = transformers.ResNetConfig(
            embedding_size=16, hidden_sizes=[32, 48, 96, 128], depths=[2, 2, 2, 1], num_labels=10
        )
        side, batches = 56, [1, 3]

    module = ResNet(config).eval()
    randomize(module)
    return Case(
        module,
        inputs={"pixel_values": {0: "batch"}},
        outputs={"logits": {0: "batch"}},
        example=(torch.randn(2, 3, side, side),),
        data_sets=[(torch.randn(batch, 3, side, side),) for batch in batches],
        # onnxscript names a folded BatchNorm bias after the convolution's input, so two
        # convolutions that read the same tensor end up sharing one bias.
        optimize=False,
    )
