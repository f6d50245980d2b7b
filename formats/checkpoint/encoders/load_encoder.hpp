#pragma once

#include <filesystem>

#include "formats/checkpoint/encoders/encoder_family.hpp"
#include "formats/checkpoint/load_checkpoint.hpp"
#include "formats/checkpoint/tensor_list.hpp"

namespace troupe::core {

// `list` has the tensors of `model_file`, beside which the files of sentence-transformers may lie.
LoadedCheckpoint load_encoder(const EncoderFamily& family, const Config& config,
                              const std::filesystem::path& model_file, TensorList list);

}  // namespace troupe::core
