#pragma once

#include <string_view>
#include <vector>

#include "formats/checkpoint/config.hpp"
#include "formats/checkpoint/decoder/description.hpp"

namespace troupe::core {

struct Family {
  std::string_view name;
  std::vector<std::string_view> model_types;    // in config.json
  std::vector<std::string_view> architectures;  // in a GGUF
  DecoderDescription (*describe)(Config config);
};

// Throws, naming the families, if there is none for these settings.
const Family& family_of(const Config& config);

// Its settings then keep their own names too, less the architecture's; see gguf_config().
inline bool is_from_gguf(const Config& config) {
  return config.has("general.architecture");
}

#define TROUPE_FAMILY(name) Family name##_family();
#include "formats/checkpoint/families/families.inc"
#undef TROUPE_FAMILY

}  // namespace troupe::core
