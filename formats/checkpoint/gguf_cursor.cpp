#include "formats/checkpoint/gguf_cursor.hpp"

#include "base/error.hpp"

namespace troupe::core {

enum class GgufCursor::Type : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kTruth,
  kText,
  kList,
  kU64,
  kI64,
  kF64,
};

std::span<const std::byte> GgufCursor::take(uint64_t count) {
  if (count > rest_.size())
    throw ModelError("the file is cut short within its header\n  hint: download or copy it again");
  const std::span<const std::byte> taken = rest_.first(count);
  rest_ = rest_.subspan(count);
  return taken;
}

std::string_view GgufCursor::text() {
  const std::span<const std::byte> bytes = take(number<uint64_t>());
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Json GgufCursor::value() {
  return value_of(number<Type>(), 0, true);
}

void GgufCursor::skip_value() {
  value_of(number<Type>(), 0, false);
}

Json GgufCursor::value_of(Type type, int depth, bool is_kept) {
  constexpr int kDeepestList = 4;
  // Far more than the largest vocabulary has tokens or merges.
  constexpr uint64_t kLongestList = 16 << 20;
  switch (type) {
    case Type::kU8:
      return number<uint8_t>();
    case Type::kI8:
      return number<int8_t>();
    case Type::kU16:
      return number<uint16_t>();
    case Type::kI16:
      return number<int16_t>();
    case Type::kU32:
      return number<uint32_t>();
    case Type::kI32:
      return number<int32_t>();
    case Type::kU64:
      return number<uint64_t>();
    case Type::kI64:
      return number<int64_t>();
    case Type::kF32:
      return number<float>();
    case Type::kF64:
      return number<double>();
    case Type::kTruth:
      return number<uint8_t>() != 0;
    case Type::kText: {
      const std::string_view letters = text();
      return is_kept ? Json(letters) : Json();
    }
    case Type::kList: {
      const auto element_type = number<Type>();
      const auto count = number<uint64_t>();
      if (depth == kDeepestList || count > kLongestList)
        throw LimitError("a list may have at most {} elements, and be nested {} deep", kLongestList,
                         kDeepestList);
      Json list = Json::array();
      for (uint64_t i = 0; i < count; ++i) {
        Json element = value_of(element_type, depth + 1, is_kept);
        if (is_kept) list.push_back(std::move(element));
      }
      return list;
    }
  }
  throw ModelError("GGUF has no type of value numbered {}", static_cast<uint32_t>(type));
}

}  // namespace troupe::core
