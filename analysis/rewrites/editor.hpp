#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"
#include "graph/program.hpp"

namespace troupe::core {

// A function opened for rewriting. A rewrite is `bool name(Editor&, const Node&)` in a file of its
// own, with a line in order.inc. It looks at one kernel; if that begins or ends its pattern, it
// add()s the new nodes, replace()s the old outputs and returns true. Nodes that lose their last
// reader vanish at once, so counts of readers are always right. References to nodes and facts
// stay valid throughout.
class Editor {
 public:
  explicit Editor(Function function);

  const Fact& fact(VariableId id) const;  // none for kOmitted
  // Null for a parameter, a constant or kOmitted.
  const Node* producer(VariableId id) const;
  // Null unless it is that operator, such as "Add" or "troupe.Linear".
  const Node* producer(VariableId id, std::string_view name) const;
  // Once for each input that reads it.
  const std::vector<const Node*>& readers(VariableId id) const;
  bool is_result(VariableId id) const;
  bool is_used(VariableId id) const { return !readers(id).empty() || is_result(id); }
  // Null unless one input of one node is its only use.
  const Node* only_reader(VariableId id) const;

  // Null unless it is a constant, stored or derived.
  std::shared_ptr<const Weight> weight(VariableId id) const;
  // The value of a real constant with one element, of any rank.
  std::optional<double> scalar(VariableId id) const;
  // A list that is an attribute in early opsets, and an input in later ones. It is empty if the
  // node has neither, and nothing if the input is no constant.
  std::optional<std::vector<int64_t>> listed(const Node& node, std::string_view attribute,
                                             size_t input) const;

  VariableId constant(const Tensor& tensor);
  VariableId constant(std::shared_ptr<const Weight> weight);
  // A constant that the worker computes from others, once. See Weight.
  VariableId derive(const Operation& recipe, const std::vector<VariableId>& constants);

  // A new node that takes the name of the one being looked at. Its facts are inferred, so this
  // throws if the operator refuses the inputs. It vanishes if nothing comes to read it.
  VariableId add(Operation operation, std::vector<VariableId> inputs);
  std::vector<VariableId> add_outputs(Operation operation, std::vector<VariableId> inputs);

  // Every use of `old_id` becomes one of `new_id`, which holds the same value and must not depend
  // on it.
  void replace(VariableId old_id, VariableId new_id);

  // A tensor that has this symbol as a size: a parameter if possible, else the earliest.
  struct SizeSource {
    VariableId tensor;
    int64_t axis;
  };
  std::optional<SizeSource> source_of(const std::string& symbol) const;

  // Shows every kernel to `rewrite`, in order, and then those that it added. Counts its successes.
  int64_t apply(FunctionRef<bool(Editor&, const Node&)> rewrite);

  Function finish() &&;

 private:
  struct Entry {
    Node node;
    size_t position;  // where it should run, as far as its inputs allow
    bool alive = true;
  };
  struct Use {
    Variable variable;
    Entry* producer = nullptr;
    std::vector<const Node*> readers;
    int32_t times_returned = 0;
  };

  VariableId add_variable(Variable variable);
  void insert(Node node, size_t position);
  Facts infer(const Operation& operation, const std::vector<VariableId>& inputs) const;
  void remove_if_unread(Entry* entry);
  std::vector<Entry*> in_order();

  Function function_;  // without its variables and nodes, until finish()
  std::deque<Use> uses_;
  std::deque<Entry> entries_;
  std::map<std::string, SizeSource> size_sources_;
  std::map<const Weight*, VariableId> constants_;
  const Entry* current_ = nullptr;
  std::vector<Entry*> order_;  // kept until something changes, since most rewrites find nothing
};

// Whether the node is that operator, such as "Add" or "troupe.Linear".
bool is(const Node* node, std::string_view name);

// kOmitted past the end.
VariableId input_of(const Node& node, size_t index);

}  // namespace troupe::core
