#include "analysis/rewrites/editor.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/numbers.hpp"
#include "compute/kernel.hpp"

namespace troupe::core {
namespace {

// Two facts about one value.
void add_knowledge(Fact& fact, const Fact& other) {
  if (!fact.is_tensor() || !other.is_tensor() || fact.value || !other.shape.has_rank()) return;
  Dims dims = other.shape.dims();
  if (fact.shape.has_rank() && fact.shape.rank() == other.shape.rank())
    for (size_t axis = 0; axis < dims.size(); ++axis)
      dims[axis] = better(dims[axis], fact.shape[axis]);
  fact.shape = std::move(dims);
}

}  // namespace

Editor::Editor(Function function) : function_(std::move(function)) {
  for (Variable& variable : function_.variables) add_variable(std::move(variable));
  for (VariableId id : function_.results)
    if (id != kOmitted) ++uses_[id].times_returned;

  const auto offer_sizes = [&](VariableId id) {
    const Fact& known = fact(id);
    if (!known.is_tensor() || known.may_be_none || !known.shape.has_rank()) return;
    for (int64_t axis = 0; axis < known.shape.rank(); ++axis)
      if (const auto symbol = known.shape[axis].symbol_name())
        size_sources_.try_emplace(*symbol, id, axis);
  };
  for (VariableId id = 0; id < function_.parameter_count; ++id) offer_sizes(id);
  for (Node& node : function_.nodes) {
    std::ranges::for_each(node.outputs, offer_sizes);
    insert(std::move(node), entries_.size());
  }
  function_.variables.clear();
  function_.nodes.clear();
}

const Fact& Editor::fact(VariableId id) const {
  return id == kOmitted ? function_.fact(id) : uses_[id].variable.fact;
}

const Node* Editor::producer(VariableId id) const {
  return id == kOmitted || uses_[id].producer == nullptr ? nullptr : &uses_[id].producer->node;
}

const Node* Editor::producer(VariableId id, std::string_view name) const {
  return is(producer(id), name) ? producer(id) : nullptr;
}

const std::vector<const Node*>& Editor::readers(VariableId id) const {
  return uses_.at(id).readers;
}

bool Editor::is_result(VariableId id) const {
  return uses_.at(id).times_returned > 0;
}

const Node* Editor::only_reader(VariableId id) const {
  return id != kOmitted && readers(id).size() == 1 && !is_result(id) ? readers(id)[0] : nullptr;
}

std::shared_ptr<const Weight> Editor::weight(VariableId id) const {
  return id == kOmitted ? nullptr : uses_[id].variable.weight;
}

std::optional<double> Editor::scalar(VariableId id) const {
  const Tensor& value = fact(id).value;
  if (!value || value.size() != 1) return std::nullopt;
  if (!is_float(value.type()) && !is_integer(value.type()) && value.type() != kBool)
    return std::nullopt;
  return to_number(value);
}

std::optional<std::vector<int64_t>> Editor::listed(const Node& node, std::string_view attribute,
                                                   size_t input) const {
  const VariableId id = input_of(node, input);
  if (id == kOmitted || node.operation.has(attribute)) return node.operation.integers(attribute);
  return fact(id).integers();
}

VariableId Editor::constant(const Tensor& tensor) {
  return constant(Weight::of(tensor));
}

VariableId Editor::constant(std::shared_ptr<const Weight> weight) {
  if (const auto found = constants_.find(weight.get()); found != constants_.end())
    return found->second;
  Fact known{.type = weight->type, .shape = weight->shape, .value = weight->stored};
  return add_variable({"constant", std::move(known), std::move(weight)});
}

VariableId Editor::derive(const Operation& recipe, const std::vector<VariableId>& constants) {
  const Fact result = infer(recipe, constants).at(0);
  Weight derived{result.type, Kernel::shape_to_allocate(result), {}, recipe};
  for (VariableId id : constants) {
    if (id != kOmitted && !weight(id)) throw std::logic_error("a recipe reads only constants");
    derived.sources.push_back(weight(id));
  }
  return constant(std::make_shared<const Weight>(std::move(derived)));
}

VariableId Editor::add(Operation operation, std::vector<VariableId> inputs) {
  return add_outputs(std::move(operation), std::move(inputs)).at(0);
}

std::vector<VariableId> Editor::add_outputs(Operation operation, std::vector<VariableId> inputs) {
  const Node& like = current_->node;
  std::vector<VariableId> outputs;
  for (Fact& output : infer(operation, inputs))
    outputs.push_back(add_variable({like.name, std::move(output)}));
  insert({like.name, like.scope, std::move(operation), std::move(inputs), outputs},
         current_->position);
  return outputs;
}

void Editor::replace(VariableId old_id, VariableId new_id) {
  if (old_id == new_id) return;
  Use& from = uses_.at(old_id);
  Use& to = uses_.at(new_id);
  // A value made anew takes over the facts. An older one keeps its own, which may name its sizes.
  if (to.readers.empty() && to.producer != nullptr)
    add_knowledge(to.variable.fact, from.variable.fact);
  for (const Node* reader : std::exchange(from.readers, {})) {
    std::ranges::replace(const_cast<Node*>(reader)->inputs, old_id, new_id);
    to.readers.push_back(reader);
  }
  if (from.times_returned > 0) std::ranges::replace(function_.results, old_id, new_id);
  to.times_returned += std::exchange(from.times_returned, 0);
  remove_if_unread(from.producer);
}

std::optional<Editor::SizeSource> Editor::source_of(const std::string& symbol) const {
  const auto found = size_sources_.find(symbol);
  if (found == size_sources_.end()) return std::nullopt;
  const Entry* maker = uses_[found->second.tensor].producer;
  if (maker != nullptr && (!maker->alive || maker->position >= current_->position))
    return std::nullopt;
  return found->second;
}

int64_t Editor::apply(FunctionRef<bool(Editor&, const Node&)> rewrite) {
  // Nodes lie far apart, and most rewrites only glance at each.
  constexpr size_t kPrefetchDistance = 8;
  if (order_.empty()) order_ = in_order();
  std::vector<Entry*>& queue = order_;
  const size_t entries_before = entries_.size();
  int64_t successes = 0;
  for (size_t next = 0; next < queue.size(); ++next) {
    current_ = queue[next];
    if (next + kPrefetchDistance < queue.size()) {
      const Entry* later = queue[next + kPrefetchDistance];
      __builtin_prefetch(&later->node.operation);
      __builtin_prefetch(&later->node.operation.domain);
      __builtin_prefetch(&later->alive);
    }
    if (!current_->alive || current_->node.is_call()) continue;
    const size_t first_new = entries_.size();
    successes += static_cast<int>(rewrite(*this, current_->node));
    for (size_t added = first_new; added < entries_.size(); ++added) {
      remove_if_unread(&entries_[added]);
      queue.push_back(&entries_[added]);
    }
  }
  if (successes > 0 || entries_.size() != entries_before) order_.clear();
  return successes;
}

Function Editor::finish() && {
  for (Entry* entry : in_order()) function_.nodes.push_back(std::move(entry->node));
  for (Use& use : uses_) function_.variables.push_back(std::move(use.variable));
  return std::move(function_);
}

VariableId Editor::add_variable(Variable variable) {
  const auto id = static_cast<VariableId>(uses_.size());
  if (variable.weight) constants_.try_emplace(variable.weight.get(), id);
  uses_.push_back({std::move(variable)});
  return id;
}

void Editor::insert(Node node, size_t position) {
  Entry& entry = entries_.emplace_back(Entry{std::move(node), position});
  for (VariableId id : entry.node.inputs)
    if (id != kOmitted) uses_[id].readers.push_back(&entry.node);
  for (VariableId id : entry.node.outputs) uses_[id].producer = &entry;
}

Facts Editor::infer(const Operation& operation, const std::vector<VariableId>& inputs) const {
  std::vector<const Fact*> facts;
  facts.reserve(inputs.size());
  for (VariableId id : inputs) facts.push_back(&fact(id));
  return Kernel(operation).infer(InputFacts(facts));
}

void Editor::remove_if_unread(Entry* entry) {
  std::vector<Entry*> candidates = {entry};
  while (!candidates.empty()) {
    Entry* candidate = candidates.back();
    candidates.pop_back();
    if (candidate == nullptr || !candidate->alive || candidate->node.is_call() ||
        std::ranges::any_of(candidate->node.outputs, [&](VariableId id) { return is_used(id); }))
      continue;
    candidate->alive = false;
    for (VariableId id : candidate->node.inputs) {
      if (id == kOmitted) continue;
      std::vector<const Node*>& others = uses_[id].readers;
      others.erase(std::ranges::find(others, &candidate->node));
      candidates.push_back(uses_[id].producer);
    }
  }
}

// By position, with each node's producers drawn ahead of it.
std::vector<Editor::Entry*> Editor::in_order() {
  std::vector<Entry*> wanted;
  for (Entry& entry : entries_)
    if (entry.alive) wanted.push_back(&entry);
  if (!std::ranges::is_sorted(wanted, {}, &Entry::position))
    std::ranges::stable_sort(wanted, {}, &Entry::position);

  std::vector<Entry*> order;
  constexpr size_t kUnseen = SIZE_MAX;
  for (Entry* entry : wanted) entry->position = kUnseen;
  const auto is_new = [&](Entry* entry) {
    if (entry->position != kUnseen) return false;
    entry->position = 0;
    return true;
  };
  std::vector<std::pair<Entry*, size_t>> path;  // each with the next input to look at
  for (Entry* root : wanted) {
    if (is_new(root)) path.emplace_back(root, 0);
    while (!path.empty()) {
      auto& [entry, next] = path.back();
      if (next == entry->node.inputs.size()) {
        entry->position = order.size();
        order.push_back(entry);
        path.pop_back();
      } else if (const VariableId id = entry->node.inputs[next++]; producer(id) != nullptr) {
        if (is_new(uses_[id].producer)) path.emplace_back(uses_[id].producer, 0);
      }
    }
  }
  return order;
}

bool is(const Node* node, std::string_view name) {
  if (node == nullptr || node->is_call()) return false;
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return node->operation.is(name);
  return node->operation.type == name.substr(dot + 1) &&
         node->operation.domain == name.substr(0, dot);
}

VariableId input_of(const Node& node, size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : kOmitted;
}

}  // namespace troupe::core
