#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "compute/op.hpp"

namespace troupe::core {

// What the executor and analysis may assume of an operator.
enum Trait : uint32_t {
  // run() sees float32 wherever the node has a narrower float, in inputs and outputs alike.
  kWidens = 1 << 0,
  // The one output is input 0's elements under another shape. The executor shares them; see ViewOp.
  kView = 1 << 1,
  // Output 0 may have been given input 0's memory, where type and shape are the same.
  kInPlace = 1 << 2,
  // Output 0 may have been given input 0's memory with room after it, where input 0's elements are
  // its first ones: the shapes differ on one axis at most, and all axes before it are 1.
  kAppends = 1 << 3,
  // run() assigns its outputs: their shapes depend on data, they are not tensors, or they are
  // inputs.
  kMakesOutputs = 1 << 4,
  // Inputs may be sequences, closures or none. Otherwise they are checked to be tensors.
  kTakesAnyKind = 1 << 5,
  // The node runs as it stands: it is never folded, repeated, or merged with its like.
  kNeverFolded = 1 << 6,
  // The outputs' values follow from the inputs' shapes, and infer() gives them.
  kReadsOnlyShapes = 1 << 7,
  // Reads input 0 only through memcpy or unaligned loads, so a weight can stay inside its file.
  kReadsUnaligned = 1 << 8,
  // The output is laid out for this build's kernels, so it is made on the worker that uses it.
  kMachineLayout = 1 << 9,
  // Each element of the one output follows from those at its place in the broadcast inputs. Ask
  // is_elementwise(), since old opsets line inputs up in other ways.
  kElementwise = 1 << 10,
  // Each node has a PageStore, which lasts as long as its deployment. It is part of a decoder's
  // step, and its stage takes steps one at a time, in their order. Goes with kNeverFolded.
  kKeepsState = 1 << 11,
};

struct OpSpec {
  static constexpr int kMany = std::numeric_limits<int>::max();
  struct Range {
    int least;
    int most;
  };

  int since = 1;          // the first opset that has it; the Op tells later versions apart
  Range inputs = {1, 1};  // the first `least` may not be omitted
  uint32_t traits = 0;
  // The inputs whose elements the output shapes depend on. At run time infer() can rely on the
  // values of these alone, and results are cached by them.
  std::vector<int> shape_inputs;
  std::string note;  // for docs/operators.md: what is left out, or was chosen where ONNX is silent
};

struct OpEntry {
  OpSpec spec;
  std::function<std::unique_ptr<Op>(const Operation&)> make;
};

// Every operator, by its name with its domain: "Add", "troupe.Partial".
class OpTable {
 public:
  static const OpTable& all();

  // The operator is built as T(operation, extra...), or as T(extra...) if it reads no attribute.
  template <class T, class... Extra>
  void add(const std::string& name, OpSpec spec, Extra... extra) {
    insert(name, {std::move(spec), [extra...](const Operation& operation) -> std::unique_ptr<Op> {
                    if constexpr (std::is_constructible_v<T, const Operation&, Extra...>)
                      return std::make_unique<T>(operation, extra...);
                    else
                      return std::make_unique<T>(extra...);
                  }});
  }

  // Null for an unknown operator, and for one that the operation's opset does not have yet.
  const OpEntry* find(const Operation& operation) const;
  const std::map<std::string, OpEntry>& entries() const { return entries_; }

 private:
  void insert(const std::string& name, OpEntry entry);

  std::map<std::string, OpEntry> entries_;
};

// False for an unknown operator.
bool has_trait(const Operation& operation, Trait trait);
// It is known, and its outputs follow from its inputs alone, so it may be merged or repeated.
bool is_pure(const Operation& operation);
// With NumPy's broadcasting, so it may be done on any part of its inputs, and in any layout.
bool is_elementwise(const Operation& operation);

// The base of kView operators, which have only a shape rule.
class ViewOp : public Op {
 public:
  void run(Inputs in, Outputs out) const final { copy_elements(in[0], 0, out[0], 0, in[0].size()); }
  double cost(InputFacts, std::span<const Fact>) const final { return 0; }
};

}  // namespace troupe::core
