#include "formats/mindir/function_lowering.hpp"

#include "formats/onnx/call_trail.hpp"

namespace troupe::core::mindir {
namespace {

using Position = Outline::Position;

// The exporter writes "0" for a node that it has not named.
std::string name_of(const Node& node) {
  return onnx::shortened(node.scope.size() > 1 ? node.scope : node.output);
}

void keep_until(const Term& term, Position use) {
  if (term.storage != nullptr) term.storage->last_use = std::max(term.storage->last_use, use);
  for (const Term& part : term.items()) keep_until(part, use);
}

class FunctionLowering {
 public:
  FunctionLowering(ModelLowering& shared, FunctionId id, std::string scope, const Outline& outline)
      : shared_(shared),
        instance_(shared.instances[id]),
        graph_(*instance_.graph),
        outline_(outline),
        function_(shared.program, id, std::move(scope)),
        memory_(outline, shared.has_updates, shared.work) {}

  void run() {
    define_parameters();
    for (const Node& node : graph_.nodes) {
      values_.emplace_back();
      if (outline_.is_needed(here())) add_node(node);
      if (outputs_) break;
    }
    if (!outputs_) add_return();
    function_.finish(parameters_, outputs_.value());
    if (shared_.has_updates) shared_.instances.add_effects(function_.id(), effects());
  }

 private:
  Position here() const { return static_cast<Position>(values_.size()) - 1; }

  void define_parameters() {
    for (const ValueInfo& input : graph_.inputs) {
      Terms leaves;
      for (const Type* type : leaves_of(input.type)) {
        Storage* storage = add_parameter(short_name(input.name));
        leaves.push_back(Term::leaf(*type, parameters_.back()));
        leaves.back().storage = storage;
      }
      std::span<const Term> rest = leaves;
      values_.push_back(unflatten(input.type, rest));
      keep_until(values_.back(), outline_.last_use(here()));
    }
    while (parameters_.size() < instance_.storages.size()) add_parameter("handed back");
    shared_.work.spend(std::ssize(values_) + std::ssize(parameters_));
    for (size_t id = 0; id < given_.size(); ++id)
      for (const StorageId other : instance_.overlaps[id])
        memory_.let_overlap(*given_[id], *given_[other]);
    for (const StorageId id : instance_.handed_back) {
      handed_back_.push_back(given_[id]);
      given_[id]->last_use = outline_.end();
    }
  }

  Storage* add_parameter(std::string_view name) {
    const StorageId id = instance_.storages[parameters_.size()];
    parameters_.push_back(function_.define(onnx::shortened(name)));
    if (id == std::ssize(given_)) given_.push_back(memory_.add(parameters_.back()));
    return id == Instance::kNoStorage ? nullptr : given_[id];
  }

  Term find(const std::string& name) {
    if (const Position position = outline_.position_of(name); position != Outline::kNowhere)
      return values_[position];
    const auto global = shared_.globals.find(name);
    if (global == shared_.globals.end()) throw ModelError("\"{}\" is undefined", name);
    shared_.work.spend(global->second.size);
    if (!shared_.model.parameters.contains(name)) return with_new_storage(global->second);
    Term parameter = global->second;
    parameter.storage = memory_.add_parameter(parameter.operand, onnx::shortened(short_name(name)));
    return parameter;
  }

  // The exporter merges equal constants, so each use of one is a tensor of its own.
  Term with_new_storage(Term constant) {
    if (constant.kind == Kind::kTensor) constant.storage = memory_.add(constant.operand);
    if (constant.storage != nullptr) constant.storage->is_constant = true;
    if (constant.kind != Kind::kTuple || !shared_.has_updates) return constant;
    Terms items;
    for (const Term& item : constant.items()) items.push_back(with_new_storage(item));
    return Term::tuple(std::move(items));
  }

  void add_node(const Node& node) {
    const auto primitive = shared_.model.primitives.find(node.callee);
    const bool is_call = primitive == shared_.model.primitives.end();
    try {
      memory_.move_to(here());
      NodeWriter writer(function_, memory_, name_of(node));
      Terms inputs;
      for (const std::string& name : node.inputs) inputs.push_back(find(name));
      values_.back() = is_call
                           ? add_call(writer, node, inputs)
                           : add_primitive({writer, primitive->second, inputs, node.type}, node);
      shared_.work.spend(std::ssize(inputs) + values_.back().size);
      keep_until(values_.back(), outline_.last_use(here()));
    } catch (const Error& error) {
      const std::string type = is_call ? "call" : primitive->second.type;
      throw error.within(to_string(core::Node{.name = name_of(node), .operation = {type}}));
    }
  }

  Term add_primitive(Site site, const Node& node) {
    const PrimitiveRule& rule = *rule_for(shared_.model, node);
    if (rule.effect == Effect::kUpdates) return add_update(site, rule.lower);
    const Term made = rule.lower(site);
    if (rule.effect == Effect::kRaises) return add_failure(site, made.text());
    return typed(site, made, node.type, rule.effect);
  }

  Term add_update(Site& site, const PrimitiveLowering& lower) {
    if (site[0].kind != Kind::kTensor) throw ModelError("it updates what is not a tensor");
    Storage& target = *site[0].storage;
    const bool is_lost = outline_.last_use(here()) == Outline::kNowhere &&
                         target.last_use <= here() && !memory_.was_read(target);
    const Term made = lower(site);
    site.input(0);
    if (is_lost)
      memory_.lose_update(target);
    else
      memory_.write(target, made.operand);
    for (Storage* whole = target.selected_from; whole != nullptr; whole = whole->selected_from) {
      shared_.work.spend(std::ssize(whole->regions));
      whole->has_updated_part = true;
      if (is_lost) memory_.lose_update(*whole);
    }
    Term updated = site[0];
    updated.operand = made.operand;
    return updated;
  }

  // Gives what a primitive has made the type that MindSpore inferred.
  Term typed(Site& site, const Term& made, const Type& type, Effect effect) {
    const bool is_new = made.is_leaf() && made.kind == Kind::kTensor && made.element == kUndefined;
    if (is_new && type.kind == Kind::kTuple)
      return typed(site, Term::tuple(items_of_open(site, made.operand, type)), type, effect);
    if (is_new) {
      Term leaf =
          stored_leaf(memory_, type, made.operand,
                      effect == Effect::kShares ? site.storages_read() : std::vector<Storage*>());
      if (effect == Effect::kSelects && leaf.storage != nullptr)
        leaf.storage->selected_from = site[0].storage;
      return leaf;
    }
    if (made.kind != Kind::kTuple || made.items().empty() || effect == Effect::kOrders) return made;
    if (type.items.empty()) throw ModelError("the file does not declare its result as a tuple");
    Terms items;
    for (const Term& item : made.items())
      items.push_back(
          typed(site, item, type.items[std::min(items.size(), type.items.size() - 1)], effect));
    return Term::tuple(std::move(items));
  }

  Term add_failure(NodeWriter& writer, std::string reason) {
    const size_t count = leaves_of(*instance_.result).size() + handed_back_.size();
    outputs_ = writer.apply(
        Operation::own("Fail", {{"reason", std::move(reason)}}, static_cast<int>(count)), {});
    returns_ = false;
    return {};
  }

  Term add_call(NodeWriter& writer, const Node& node, const Terms& arguments) {
    const Term callee = find(node.callee);
    shared_.work.spend((std::ssize(callee.items()) + 1) * Term::tuple(arguments).size +
                       callee.size);
    CallWriter calls(writer, shared_.instances, here());
    if (outline_.is_last(here()) && is_visible(callee) && checks_.empty()) {
      CallWriter::Outcome outcome =
          calls.tail_call(callee, arguments, *instance_.result, handed_back_);
      returns_ = returns_ && outcome.returns;
      results_ = std::move(outcome.results);
      outputs_ = std::move(outcome.outputs);
      return {};
    }
    const bool is_unused = is_visible(callee) && (outline_.last_use(here()) == Outline::kNowhere ||
                                                  leaves_of(node.type).empty());
    const CallWriter::Outcome outcome =
        calls.call(callee, arguments, is_unused ? unused_result() : node.type);
    returns_ = returns_ && outcome.returns;
    if (is_unused && shared_.has_raises) checks_.push_back(outcome.outputs[0]);
    std::span<const Term> leaves = outcome.results;
    return is_unused ? Term() : unflatten(node.type, leaves);
  }

  void add_return() {
    memory_.move_to(outline_.end());
    NodeWriter writer(function_, memory_, "return");
    const Term returned = instance_.result == &unused_result()
                              ? Term::leaf(unused_result(), constant(Tensor::scalar(true)))
                              : find(graph_.output.name);
    results_ = CallWriter(writer, shared_.instances, outline_.end())
                   .leaves_as(returned, *instance_.result);
    Operands outputs;
    for (const Term& leaf : results_) {
      outputs.push_back(writer.read(leaf));
      // Dead code is dropped, so a result has to depend on each call that only checks something.
      if (leaf.kind == Kind::kTensor || leaf.kind == Kind::kScalar)
        for (const Operand& check : std::exchange(checks_, {}))
          outputs.back() = writer.apply("Where", {check, outputs.back(), outputs.back()});
    }
    for (const Storage* storage : handed_back_) outputs.push_back(memory_.value_of(*storage));
    outputs_ = std::move(outputs);
  }

  Effects effects() {
    Effects effects;
    for (const Storage* storage : given_) {
      if (memory_.was_read(*storage)) effects.reads.insert(storage->id);
      if (memory_.was_written(*storage)) effects.writes.insert(storage->id);
      if (storage->has_updated_part) effects.updated_parts.insert(storage->id);
      if (storage->replaced_at != Outline::kNowhere) effects.replaced.insert(storage->id);
    }
    if (!returns_) return effects;

    std::vector<Storage*> storages = given_;
    for (const Term& leaf : results_) storages.push_back(leaf.storage);
    const std::vector<std::vector<int32_t>> overlaps = memory_.overlaps_among(storages);
    effects.sources.emplace();
    for (size_t i = given_.size(); i < storages.size(); ++i) {
      Effects::Source& source = effects.sources->emplace_back();
      for (const int32_t other : overlaps[i]) {
        const bool is_same = storages[other] == storages[i];
        if (other < std::ssize(given_)) {
          source.overlapped_given.insert(other);
          if (is_same) source.same_as_given = other;
        } else {
          source.overlapped_results.insert(other - given_.size());
          if (is_same) source.same_as_result = other - given_.size();
        }
      }
    }
    return effects;
  }

  ModelLowering& shared_;
  const Instance& instance_;
  const Graph& graph_;
  const Outline& outline_;
  FunctionBuilder function_;
  Memory memory_;
  Operands parameters_;
  std::vector<Storage*> given_;
  std::vector<Storage*> handed_back_;
  Terms values_;     // by position
  Operands checks_;  // the results of calls that are made only because they may raise
  Terms results_;
  std::optional<Operands> outputs_;
  bool returns_ = true;
};

}  // namespace

void lower_function(ModelLowering& shared, FunctionId id) {
  const Graph& graph = *shared.instances[id].graph;
  const std::string scope = id == Program::kEntry
                                ? "the main graph"
                                : fmt::format("function \"{}\"", onnx::shortened(graph.name));
  try {
    shared.work.spend(std::ssize(graph.nodes));
    shared.program.functions[id] = {};
    const Outline& outline = shared.outlines.try_emplace(&graph, shared.model, graph).first->second;
    FunctionLowering(shared, id, scope, outline).run();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("{}\n  in:   {}", error.what(), scope));
  }
}

std::string_view short_name(std::string_view name) {
  const std::string_view last = name.substr(name.rfind(':') + 1);
  return last.empty() ? name : last;
}

}  // namespace troupe::core::mindir
