#include "placement/placement.hpp"

#include "base/parse_number.hpp"

namespace troupe::core {

std::optional<Placement> Placement::parse(std::string_view text) {
  constexpr std::string_view kRandomPrefix = "random:";
  if (text == "auto") return Placement{Kind::kAuto};
  if (text == "pipeline") return Placement{Kind::kPipeline};
  if (text == "tensor") return Placement{Kind::kTensor};
  if (text == "experts") return Placement{Kind::kExperts};
  if (text.starts_with(kRandomPrefix))
    if (const auto seed = parse_number<uint64_t>(text.substr(kRandomPrefix.size())))
      return Placement{Kind::kRandom, *seed};
  return std::nullopt;
}

}  // namespace troupe::core
