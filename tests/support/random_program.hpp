#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/value.hpp"

namespace troupe::core {

struct RandomProgram {
  std::string text;  // in ONNX's text syntax
  std::vector<Value> inputs;
};

inline constexpr int kMostRandomKernelRuns = 400;

// A program that nests every form of control flow at random. It computes on small integer tensors,
// so its results are exact; on its inputs it never fails, and ends within kMostRandomKernelRuns.
RandomProgram random_program(uint64_t seed);

}  // namespace troupe::core
