#include "analysis/independent_rows.hpp"

#include <algorithm>

#include "analysis/rewrites/editor.hpp"
#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

// These work along axes that they neither drop nor resize, which the rows must come before.
constexpr std::pair<std::string_view, int64_t> kDefaultAxes[] = {
    {"Softmax", -1},
    {"LogSoftmax", -1},
    {"LayerNormalization", -1},
    {"RMSNormalization", -1},
    {"SimplifiedLayerNormalization", -1},
    {"com.microsoft.SkipLayerNormalization", -1},
    {"com.microsoft.SkipSimplifiedLayerNormalization", -1}};

// These mix or move elements only along axes that they drop or resize, or whose size is constant.
constexpr std::string_view kKeepingRows[] = {"Identity",
                                             "Transpose",
                                             "Expand",
                                             "ConstantOfShape",
                                             "Concat",
                                             "Split",
                                             "ReduceMean",
                                             "ReduceSum",
                                             "ReduceMax",
                                             "ReduceMin",
                                             "ReduceL2",
                                             "ArgMax",
                                             "ArgMin",
                                             "troupe.EncoderInputs",
                                             "RotaryEmbedding",
                                             "troupe.RotatePairs",
                                             "troupe.Linear",
                                             "troupe.LinearGroup",
                                             "troupe.GatherColumns",
                                             "com.microsoft.Gelu",
                                             "com.microsoft.BiasGelu",
                                             "com.microsoft.FastGelu",
                                             "com.microsoft.QuickGelu"};

class RowProof {
 public:
  RowProof(const Function& function, const Node& node, const Rows& rows)
      : function_(function), node_(node), rows_(rows) {}

  bool holds() const {
    if (node_.is_call() || node_.outputs.empty()) return false;
    if (has_trait(node_.operation, kKeepsState) || holds_sizes(output())) return true;
    const auto varies = [&](VariableId id) { return depends_on_rows(function_.fact(id)); };
    if (std::ranges::none_of(node_.inputs, varies))
      return !has_trait(node_.operation, kNeverFolded);
    return has_rows_everywhere() && keeps_rows();
  }

 private:
  const Fact& input(size_t index) const { return function_.fact(input_of(node_, index)); }
  const Fact& output() const { return function_.fact(node_.outputs[0]); }
  std::optional<int64_t> axis_of(const Fact& fact) const { return row_axis(fact, rows_); }

  static bool holds_sizes(const Fact& fact) {
    return !fact.symbolic_elements.empty() &&
           std::ranges::none_of(fact.symbolic_elements, &Dim::is_unknown);
  }
  bool are_fixed(const Dims& sizes) const {
    return std::ranges::all_of(sizes, [&](const Dim& size) { return rows_.is_fixed(size); });
  }
  bool counts_rows(const Fact& fact) const {
    return holds_sizes(fact) && !are_fixed(fact.symbolic_elements);
  }
  bool depends_on_rows(const Fact& fact) const {
    return !fact.is_none() &&
           (!fact.shape.has_rank() || !are_fixed(fact.shape.dims()) || counts_rows(fact));
  }

  // The number of rows may only become a size.
  bool has_rows_everywhere() const {
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      const bool is_a_shape = is(&node_, "ConstantOfShape") ||
                              (i == 1 && (is(&node_, "Reshape") || is(&node_, "Expand")));
      if (counts_rows(input(i)) ? !is_a_shape : depends_on_rows(input(i)) && !axis_of(input(i)))
        return false;
    }
    return std::ranges::all_of(
        node_.outputs, [&](VariableId id) { return axis_of(function_.fact(id)).has_value(); });
  }

  bool keeps_rows() const {
    if (has_trait(node_.operation, kView)) return axis_of(input(0)) && keeps_what_precedes_rows();
    if (!has_rows_of_one_size()) return false;
    for (const auto& [name, axis] : kDefaultAxes) {
      if (!is(&node_, name)) continue;
      const bool is_old_softmax = name.ends_with("Softmax") && node_.operation.version < 13;
      const int64_t first = node_.operation.integer("axis", is_old_softmax ? 1 : axis);
      return axis_of(output()) < normalize_axis(first, output().shape.rank());
    }
    if (is(&node_, "troupe.FusedAttention")) return attends_within_rows();
    if (is(&node_, "CumSum")) return sums_along_a_later_axis();
    if (is(&node_, "Slice")) return slices_other_axes();
    if (is(&node_, "Gather") || is(&node_, "com.microsoft.GatherBlockQuantized"))
      return !axis_of(input(0)) || !axis_of(input(1));
    // Without packed weights, the order of a sum depends on the number of rows.
    if (is(&node_, "MatMul")) return input(0).shape[-1].is(1);
    return is_elementwise(node_.operation) ||
           std::ranges::any_of(kKeepingRows, [&](auto name) { return is(&node_, name); });
  }

  bool keeps_what_precedes_rows() const {
    return same(input(0).shape.product(0, *axis_of(input(0))),
                output().shape.product(0, *axis_of(output())));
  }

  bool has_rows_of_one_size() const {
    const Dim& size = output().shape[*axis_of(output())];
    return std::ranges::all_of(node_.inputs, [&](VariableId id) {
      const std::optional<int64_t> axis = axis_of(function_.fact(id));
      return !axis || same(function_.fact(id).shape[*axis], size);
    });
  }

  // The rows must come before the two axes of its matrices, and no Transpose in it may move them.
  bool attends_within_rows() const {
    for (const char* name : {"query_perm", "key_perm", "value_perm", "out_perm"})
      if (node_.operation.has(name) && node_.operation.integers(name).front() != 0) return false;
    const int64_t rank = output().shape.rank();
    const auto starts_with_rows = [&](VariableId id) {
      const Fact& fact = function_.fact(id);
      return !depends_on_rows(fact) || (axis_of(fact) == 0 && fact.shape.rank() == rank);
    };
    return rank > 2 && axis_of(output()) == 0 &&
           std::ranges::all_of(node_.inputs, starts_with_rows);
  }

  bool sums_along_a_later_axis() const {
    const auto axis = input(1).integers();
    return axis && axis_of(output()) < normalize_axis(axis->at(0), output().shape.rank());
  }

  // Only a step backwards could keep their number and yet move them.
  bool slices_other_axes() const {
    constexpr size_t kSteps = 4;
    const auto steps = input(kSteps).is_none() ? std::vector<int64_t>() : input(kSteps).integers();
    return steps && std::ranges::all_of(*steps, [](int64_t step) { return step > 0; });
  }

  const Function& function_;
  const Node& node_;
  const Rows& rows_;
};

// The first open size that an input starts with, and the sizes of all later axes.
std::optional<Rows> rows_of_inputs(const Function& entry) {
  Rows rows;
  for (VariableId id = 0; id < entry.parameter_count; ++id) {
    const SymbolicShape& shape = entry.fact(id).shape;
    if (!shape.has_rank() || shape.rank() == 0) continue;
    if (rows.symbol.empty()) rows.symbol = shape[0].symbol_name().value_or("");
    for (int64_t axis = 1; axis < shape.rank(); ++axis)
      for (const std::string& name : shape[axis].symbols()) rows.fixed_sizes.insert(name);
  }
  if (rows.symbol.empty() || rows.fixed_sizes.contains(rows.symbol)) return std::nullopt;
  return rows;
}

}  // namespace

bool Rows::is_fixed(const Dim& size) const {
  const auto is_listed = [&](const std::string& name) { return fixed_sizes.contains(name); };
  return !size.is_unknown() && std::ranges::all_of(size.symbols(), is_listed);
}

std::optional<int64_t> row_axis(const Fact& fact, const Rows& rows) {
  if (!fact.is_tensor() || !fact.shape.has_rank()) return std::nullopt;
  const Dims& dims = fact.shape.dims();
  const auto is_fixed = [&](const Dim& size) { return rows.is_fixed(size); };
  const auto open = std::ranges::find_if_not(dims, is_fixed);
  if (open == dims.end() || !std::all_of(open + 1, dims.end(), is_fixed)) return std::nullopt;
  const Dim for_one_row = open->substitute([&](const std::string& name) {
    return rows.fixed_sizes.contains(name) ? Dim::symbol(name) : Dim(1);
  });
  if (!same(*open, for_one_row * Dim::symbol(rows.symbol))) return std::nullopt;
  return open - dims.begin();
}

const Node* first_node_mixing_rows(const Function& function, const Rows& rows) {
  for (const Node& node : function.nodes)
    if (!RowProof(function, node, rows).holds()) return &node;
  return nullptr;
}

std::vector<bool> inputs_that_batch(const Program& program) {
  const Function& entry = program.functions[Program::kEntry];
  const std::optional<Rows> rows = rows_of_inputs(entry);
  if (!rows || first_node_mixing_rows(entry, *rows) != nullptr) return {};
  const auto starts_with_rows = [&](VariableId id) {
    const Fact& fact = entry.fact(id);
    return row_axis(fact, *rows) == 0 && fact.shape[0].symbol_name().has_value();
  };
  if (!std::ranges::all_of(entry.results, starts_with_rows)) return {};
  std::vector<bool> batches(entry.parameter_count);
  for (VariableId id = 0; id < entry.parameter_count; ++id) batches[id] = starts_with_rows(id);
  return batches;
}

}  // namespace troupe::core
