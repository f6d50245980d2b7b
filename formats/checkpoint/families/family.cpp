#include "formats/checkpoint/families/family.hpp"

#include <algorithm>

#include "formats/checkpoint/encoders/encoder_family.hpp"

namespace troupe::core {

const Family& family_of(const Config& config) {
  static const Family kFamilies[] = {
#define TROUPE_FAMILY(name) name##_family(),
#include "formats/checkpoint/families/families.inc"
#undef TROUPE_FAMILY
  };
  const bool is_gguf = is_from_gguf(config);
  const std::string setting = is_gguf ? "general.architecture" : "model_type";
  const std::string type = config.text(setting);
  std::vector<std::string_view> names;
  for (const Family& family : kFamilies) {
    if (std::ranges::count(is_gguf ? family.architectures : family.model_types, type) != 0)
      return family;
    names.push_back(family.name);
  }
  std::vector<std::string_view> encoders;
  for (const EncoderFamily& family : encoder_families()) encoders.push_back(family.name);
  throw ModelError(
      "the {} \"{}\" is not supported\n  hint: the families of decoders are {}; those of encoders, "
      "from safetensors, are {}",
      setting, printable(type), fmt::join(names, ", "), fmt::join(encoders, ", "));
}

}  // namespace troupe::core
