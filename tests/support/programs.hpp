#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "graph/program.hpp"

namespace troupe::core {

// A main graph and local functions in ONNX's text syntax, without their headers. Each function
// begins with "function ", and is in the domain "local".
std::string with_headers(std::string_view text);
Program program_of(std::string_view text);

// One of tests/data/programs, by its stem.
Program sample_program(std::string_view name);

// Values in the notation of literals.hpp.
std::vector<Value> values_of(const std::vector<std::string_view>& texts);

// Evaluates recipes directly, with no cache.
Tensor tensor_of(const Weight& weight);

// Runs a function that has no calls, one kernel after another.
std::vector<Value> run_straight_through(const Function& function, std::vector<Value> values);

}  // namespace troupe::core
