#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <protozero/pbf_reader.hpp>

#include "base/function_ref.hpp"

namespace troupe::core::onnx {

// Reads the fields of one Protocol Buffers message. protozero only asserts that a field has the
// wire type asked for; this checks it, and throws a ModelError for any malformed byte.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  // Moves to the next field, past the current one if that was not read.
  bool next();
  uint32_t field() const { return reader_.tag(); }

  int64_t integer();
  float real();
  std::string_view bytes();
  std::string text() { return std::string(bytes()); }
  Message message() { return Message(bytes()); }
  // A StringStringEntryProto.
  std::pair<std::string, std::string> entry();

  // These take one occurrence of a repeated field, packed or not.
  void each_integer(FunctionRef<void(int64_t)> visit);
  std::string_view fixed_numbers(size_t width);

 private:
  void take(protozero::pbf_wire_type expected);

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

}  // namespace troupe::core::onnx
