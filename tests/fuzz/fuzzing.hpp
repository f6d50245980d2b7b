#pragma once

#include <cstdint>
#include <span>

#include "base/buffer.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/lower.hpp"
#include "formats/onnx/write.hpp"
#include "tests/support/well_formed.hpp"

namespace troupe::core {

// Refusing an input with an Error is right. Any other exception ends the fuzzer.
template <class Read>
int fuzz(const uint8_t* data, size_t size, const Read& read) {
  constexpr int64_t kMemoryLimit = 64 << 20;
  set_memory_limit(kMemoryLimit);
  try {
    read(Buffer::borrow(std::as_bytes(std::span(data, size)), nullptr));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

inline void lower_and_write(const onnx::Model& model) {
  expect_well_formed(onnx::lower(model));
  onnx::encode_model(model);
}

}  // namespace troupe::core
