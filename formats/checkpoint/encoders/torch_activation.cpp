#include "formats/checkpoint/encoders/torch_activation.hpp"

namespace troupe::core {

std::string torch_activation_in(const Config& config, const std::string& setting) {
  constexpr std::pair<std::string_view, const char*> kOperators[] = {
      {".Identity", "Identity"}, {".Tanh", "Tanh"}, {".Sigmoid", "Sigmoid"},
      {".ReLU", "Relu"},         {".GELU", "Gelu"}, {".SiLU", "Swish"}};
  const std::string name = config.text(setting);
  for (const auto& [ending, type] : kOperators)
    if (name.starts_with("torch.nn.") && name.ends_with(ending)) return type;
  config.refuse(setting);
}

}  // namespace troupe::core
