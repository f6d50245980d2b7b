#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/value.hpp"
#include "formats/onnx/model.hpp"

// Folders laid out as ONNX's backend tests: model.onnx, test_data_set_N/{input_K,output_K}.pb, and
// perhaps tolerances in data.json.
namespace troupe::core {

struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-6;
};

struct DataSet {
  std::vector<Value> inputs;  // for the model's inputs that have no initializer
  std::vector<Value> outputs;
};

struct BackendCase {
  onnx::Model model;
  std::vector<DataSet> data_sets;
  Tolerance tolerance;
};

// The folders at or below `top` that hold a case, sorted.
std::vector<std::filesystem::path> find_backend_cases(const std::filesystem::path& top);
BackendCase load_backend_case(const std::filesystem::path& folder);

// The first difference, if any. Only floats may differ, and only within the tolerance.
std::optional<std::string> difference(const std::vector<Value>& got, const std::vector<Value>& want,
                                      Tolerance tolerance = {});

}  // namespace troupe::core
