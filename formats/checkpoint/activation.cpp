#include "formats/checkpoint/activation.hpp"

namespace troupe::core {

Operation activation_in(const Config& config, const std::string& setting,
                        const std::string& fallback) {
  const std::string name = config.text(setting, fallback);
  if (name == "silu" || name == "swish") return {"Swish"};
  if (name == "gelu_pytorch_tanh" || name == "gelu_new") return {"Gelu", {{"approximate", "tanh"}}};
  if (name == "gelu") return {"Gelu"};
  if (name == "relu") return {"Relu"};
  config.refuse(setting);
}

}  // namespace troupe::core
