#include "tests/support/backend_case.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/mapped_file.hpp"
#include "base/numbers.hpp"
#include "formats/onnx/load.hpp"
#include "formats/onnx/value_file.hpp"

namespace troupe::core {
namespace {

namespace fs = std::filesystem;

std::vector<Value> read_numbered_values(const fs::path& folder, std::string_view stem,
                                        const std::vector<onnx::ValueInfo>& infos) {
  std::vector<Value> values;
  for (const onnx::ValueInfo& info : infos) {
    const fs::path path = folder / fmt::format("{}_{}.pb", stem, values.size());
    if (!fs::exists(path)) break;
    values.push_back(onnx::read_value(path, info.type));
  }
  return values;
}

Tolerance read_tolerance(const fs::path& path) {
  Tolerance tolerance;
  if (!fs::exists(path)) return tolerance;
  const std::string json(MappedFile::open(path)->text());
  const auto read = [&](std::string_view key, double& number) {
    const size_t colon = json.find(':', json.find(key));
    if (colon != std::string::npos) number = std::stod(json.substr(colon + 1));
  };
  read("rtol", tolerance.relative);
  read("atol", tolerance.absolute);
  return tolerance;
}

// Complex numbers as pairs of real ones.
Tensor real_parts(const Tensor& tensor) {
  if (tensor.type() != kComplex64 && tensor.type() != kComplex128) return tensor.aligned();
  const ElementType part = tensor.type() == kComplex64 ? kFloat32 : kFloat64;
  return Tensor(part, {2 * tensor.size()}, tensor.data(), nullptr).clone();
}

bool is_close(double got, double want, Tolerance tolerance) {
  if (!std::isfinite(want)) return std::isnan(want) ? std::isnan(got) : got == want;
  return std::abs(got - want) <= tolerance.absolute + tolerance.relative * std::abs(want);
}

std::optional<std::string> tensor_difference(const Tensor& got, const Tensor& want,
                                             Tolerance tolerance) {
  if (got == want) return std::nullopt;
  if (got.type() != want.type() || got.shape() != want.shape())
    return fmt::format("{}, expected {}", got, want);
  if (want.type() == kString) return "the strings differ";
  constexpr double kBfloat16Tolerance = 0x1p-6;
  if (want.type() == kBfloat16)
    tolerance.relative = std::max(tolerance.relative, kBfloat16Tolerance);

  const Tensor a = real_parts(got);
  const Tensor b = real_parts(want);
  for (int64_t i = 0; i < b.size(); ++i)
    if (is_float(b.type()) ? !is_close(number_at(a, i), number_at(b, i), tolerance)
                           : integer_at(a, i) != integer_at(b, i))
      return fmt::format("element {} of {} is {}, expected {}", i, want, number_at(a, i),
                         number_at(b, i));
  return std::nullopt;
}

std::optional<std::string> value_difference(const Value& got, const Value& want,
                                            Tolerance tolerance) {
  if (got.is_tensor() && want.is_tensor())
    return tensor_difference(got.tensor(), want.tensor(), tolerance);
  if (got.is_none() && want.is_none()) return std::nullopt;
  if (!got.is_sequence() || !want.is_sequence() ||
      got.sequence().items.size() != want.sequence().items.size())
    return fmt::format("{}, expected {}", got, want);
  for (size_t i = 0; i < want.sequence().items.size(); ++i)
    if (auto why = tensor_difference(got.sequence().items[i], want.sequence().items[i], tolerance))
      return fmt::format("item {}: {}", i, *why);
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> find_backend_cases(const fs::path& top) {
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top))
    if (entry.path().filename() == "model.onnx") folders.push_back(entry.path().parent_path());
  std::ranges::sort(folders);
  return folders;
}

BackendCase load_backend_case(const fs::path& folder) {
  BackendCase loaded{.model = onnx::load_model(folder / "model.onnx"),
                     .tolerance = read_tolerance(folder / "data.json")};
  const onnx::Graph& graph = loaded.model.graph;
  std::vector<onnx::ValueInfo> fed = graph.inputs;
  std::erase_if(fed, [&](const onnx::ValueInfo& input) {
    return std::ranges::count(graph.initializers, input.name, &onnx::Initializer::name) > 0;
  });
  while (true) {
    const fs::path data = folder / fmt::format("test_data_set_{}", loaded.data_sets.size());
    if (!fs::exists(data)) break;
    loaded.data_sets.push_back({read_numbered_values(data, "input", fed),
                                read_numbered_values(data, "output", graph.outputs)});
  }
  if (loaded.data_sets.empty()) throw InputError("{} has no test_data_set_0", folder.string());
  return loaded;
}

std::optional<std::string> difference(const std::vector<Value>& got, const std::vector<Value>& want,
                                      Tolerance tolerance) {
  if (got.size() != want.size())
    return fmt::format("{} outputs, expected {}", got.size(), want.size());
  for (size_t i = 0; i < want.size(); ++i)
    if (auto why = value_difference(got[i], want[i], tolerance))
      return fmt::format("output {}: {}", i, *why);
  return std::nullopt;
}

}  // namespace troupe::core
