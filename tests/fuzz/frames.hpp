#pragma once

#include <string_view>

namespace troupe::core {

// A fuzzer's input is one run of bytes, in which this parts the frames of a message.
inline constexpr std::string_view kFrameSeparator = "<frame>";

}  // namespace troupe::core
