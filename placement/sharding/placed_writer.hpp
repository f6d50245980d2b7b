#pragma once

#include <map>
#include <string>
#include <vector>

#include "placement/sharding/rounds.hpp"
#include "placement/sharding/split.hpp"

namespace troupe::core {

Fact with_extent(const Fact& whole, Axis axis, int64_t extent);
// A product sums narrow floats in float32, so its partial sums stay in that too.
Fact fact_of_sum(const Fact& fact);

// Adds the constants and kernels that sharding needs to a function, each kernel on a worker. The
// kernels wait in `nodes` until they are ordered.
class PlacedWriter {
 public:
  PlacedWriter(Function& function, std::vector<PlacedNode>& nodes)
      : function_(function), nodes_(nodes) {}

  // Of the kernels that follow.
  void set_scope(std::string scope) { scope_ = std::move(scope); }

  VariableId constant(const std::shared_ptr<const Weight>& weight, const std::string& name);
  VariableId constant(const Tensor& tensor) { return constant(Weight::of(tensor), "constant"); }
  VariableId scalar(ElementType type, double number);

  VariableId add(WorkerId worker, const std::string& name, Operation operation,
                 std::vector<VariableId> inputs, Fact fact);
  VariableId add_slice(WorkerId worker, VariableId whole, Axis axis, int64_t first, int64_t count);
  // These add nothing where nothing would change.
  VariableId converted(WorkerId worker, VariableId id, ElementType type);
  VariableId widened(WorkerId worker, VariableId id);
  VariableId scaled(WorkerId worker, VariableId id, float factor);

 private:
  VariableId list_of(int64_t number) { return constant(Tensor::list<int64_t>({number})); }

  Function& function_;
  std::vector<PlacedNode>& nodes_;
  std::map<const Weight*, VariableId> constants_;
  std::string scope_;
};

}  // namespace troupe::core
