#include "formats/mindir/calls.hpp"

#include <numeric>

#include "formats/onnx/call_trail.hpp"

namespace troupe::core::mindir {
namespace {

Terms bound_then(const Term& function, const Terms& arguments) {
  Terms all(function.items().begin(), function.items().end());
  all.insert(all.end(), arguments.begin(), arguments.end());
  return all;
}

// From the callee's numbers for storages to the caller's.
Effects renumbered(Effects effects, const std::vector<Storage*>& storages) {
  const auto renumber = [&](std::set<StorageId>& ids) {
    for (const StorageId id : std::exchange(ids, {})) ids.insert(storages[id]->id);
  };
  renumber(effects.reads);
  renumber(effects.writes);
  renumber(effects.updated_parts);
  renumber(effects.replaced);
  if (!effects.sources) return effects;
  for (Effects::Source& source : *effects.sources) {
    if (source.same_as_given) source.same_as_given = storages[*source.same_as_given]->id;
    renumber(source.overlapped_given);
  }
  return effects;
}

}  // namespace

bool is_visible(const Term& function) {
  const auto is_graph = [](const Term& term) { return term.graph != nullptr; };
  return is_graph(function) ||
         (function.is_choice() && std::ranges::all_of(function.items(), is_graph));
}

CallWriter::Outcome CallWriter::call(const Term& function, const Terms& arguments,
                                     const Type& result) {
  if (!is_visible(function)) return call_closure(function, arguments, result);
  const std::vector<Target> targets = targets_of(function, arguments);
  Effects effects;
  for (const Target& target : targets) effects.join(enter(target, result, {}).effects);

  std::vector<Storage*> handed_back;
  for (const StorageId id : effects.writes)
    if (writer_.memory()[id].last_use > here_) handed_back.push_back(&writer_.memory()[id]);
  std::vector<Callee> callees;
  callees.reserve(targets.size());
  for (const Target& target : targets) callees.push_back(enter(target, result, handed_back).callee);
  const size_t output_count = leaves_of(result).size() + handed_back.size();
  Outcome outcome =
      finish(effects, result, add_call(function, std::move(callees), output_count), handed_back);
  if (&result == &unused_result())
    for (const StorageId id : effects.updated_parts)
      writer_.memory().lose_update(writer_.memory()[id]);
  return outcome;
}

CallWriter::Outcome CallWriter::tail_call(const Term& function, const Terms& arguments,
                                          const Type& result,
                                          const std::vector<Storage*>& handed_back) {
  Effects effects;
  std::vector<Callee> callees;
  for (const Target& target : targets_of(function, arguments)) {
    Entry entry = enter(target, result, handed_back);
    effects.join(entry.effects);
    callees.push_back(std::move(entry.callee));
  }
  const size_t output_count = leaves_of(result).size() + handed_back.size();
  return finish(effects, result, add_call(function, std::move(callees), output_count), handed_back);
}

Terms CallWriter::leaves_as(const Term& term, const Type& type) {
  Terms leaves;
  flatten(
      writer_, term, type, [&](const Term& function) { return make_closure(function); }, leaves);
  return leaves;
}

std::vector<CallWriter::Target> CallWriter::targets_of(const Term& function,
                                                       const Terms& arguments) {
  std::vector<Target> targets;
  for (const Term& arm : function.is_choice() ? function.items() : std::span(&function, 1)) {
    const Terms all = bound_then(arm, arguments);
    if (all.size() != arm.graph->inputs.size())
      throw ModelError("function \"{}\" takes {} arguments, and is given {}",
                       onnx::shortened(arm.graph->name), arm.graph->inputs.size(), all.size());
    targets.push_back({arm.graph, argument_leaves(*arm.graph, all)});
  }
  return targets;
}

Terms CallWriter::argument_leaves(const Graph& graph, const Terms& arguments) {
  if (arguments.size() > graph.inputs.size())
    throw ModelError("function \"{}\" is given too many arguments", onnx::shortened(graph.name));
  Terms leaves;
  for (size_t i = 0; i < arguments.size(); ++i)
    std::ranges::move(leaves_as(arguments[i], graph.inputs[i].type), std::back_inserter(leaves));
  return leaves;
}

CallWriter::Entry CallWriter::enter(const Target& target, const Type& result,
                                    const std::vector<Storage*>& handed_back) {
  Memory& memory = writer_.memory();
  Instance instance{target.graph, &result};
  Operands operands;
  std::vector<Storage*> storages;
  std::unordered_map<const Storage*, StorageId> numbers;
  const auto pass = [&](Storage* storage, const Operand& operand) {
    if (storage != nullptr && numbers.try_emplace(storage, storages.size()).second)
      storages.push_back(storage);
    instance.storages.push_back(storage != nullptr ? numbers[storage] : Instance::kNoStorage);
    operands.push_back(storage != nullptr ? memory.value_of(*storage) : operand);
  };
  for (const Term& leaf : target.arguments) pass(leaf.storage, leaf.operand);
  for (Storage* storage : handed_back) {
    if (!numbers.contains(storage)) pass(storage, nullptr);
    instance.handed_back.push_back(numbers[storage]);
  }
  instance.overlaps = memory.overlaps_among(storages);
  const FunctionId id = instances_.find_or_add(std::move(instance));
  return {{id, std::move(operands)},
          renumbered(instances_.effects_of(id, writer_.function().id()), storages)};
}

Operands CallWriter::add_call(const Term& function, std::vector<Callee> callees,
                              size_t output_count) {
  if (function.chooses_by != CallKind::kIndex)
    return writer_.function().add_call({writer_.name(), {function.is_choice() ? "Switch" : "call"}},
                                       function.operand, callees, output_count);
  Operands inputs = {function.operand};
  std::vector<Arm> arms;
  for (Callee& callee : callees) {
    Arm& arm =
        arms.emplace_back(Arm{callee.function, std::vector<int32_t>(callee.arguments.size())});
    std::iota(arm.arguments.begin(), arm.arguments.end(), inputs.size());
    std::ranges::move(callee.arguments, std::back_inserter(inputs));
  }
  const Operation operation{.type = "switch_layer", .output_count = static_cast<int>(output_count)};
  return writer_.function().add_node({writer_.name(), operation}, std::move(inputs),
                                     CallKind::kIndex, std::move(arms));
}

CallWriter::Outcome CallWriter::finish(const Effects& effects, const Type& result, Operands outputs,
                                       const std::vector<Storage*>& handed_back) {
  Memory& memory = writer_.memory();
  const std::vector<const Type*> types = leaves_of(result);
  const auto sources = effects.sources.value_or(std::vector<Effects::Source>(types.size()));

  // A result that may or may not be an argument is a copy of it, as it is now.
  for (const Effects::Source& source : sources)
    if (!source.same_as_given)
      for (const StorageId id : source.overlapped_given) memory.read(memory[id]);
  for (const StorageId id : effects.reads) memory.read(memory[id]);
  for (const StorageId id : effects.writes) memory.write(memory[id], nullptr);
  for (const StorageId id : effects.updated_parts) memory[id].has_updated_part = true;
  for (const StorageId id : effects.replaced) memory.replace(memory[id]);
  for (size_t i = 0; i < handed_back.size(); ++i) handed_back[i]->value = outputs[types.size() + i];

  Terms results;
  for (size_t i = 0; i < types.size(); ++i) {
    const Effects::Source& source = sources[i];
    std::vector<Storage*> overlapping;
    overlapping.reserve(source.overlapped_given.size() + source.overlapped_results.size());
    for (const StorageId id : source.overlapped_given) overlapping.push_back(&memory[id]);
    for (const size_t j : source.overlapped_results) overlapping.push_back(results[j].storage);
    Term& leaf = results.emplace_back(stored_leaf(memory, *types[i], outputs[i], overlapping));
    if (source.same_as_result) leaf.storage = results[*source.same_as_result].storage;
    if (!source.same_as_given) continue;
    leaf.storage = &memory[*source.same_as_given];
    if (effects.writes.contains(leaf.storage->id)) leaf.storage->value = outputs[i];
  }
  return {std::move(results), std::move(outputs), effects.sources.has_value()};
}

CallWriter::Outcome CallWriter::call_closure(const Term& function, const Terms& arguments,
                                             const Type& result) {
  if (function.kind != Kind::kFunction) throw ModelError("it calls what is not a function");
  const Term all = Term::tuple({function, Term::tuple(arguments)});
  Operands inputs;
  for (const Term& leaf : leaves_as(all, own_type(all))) inputs.push_back(writer_.read(leaf));
  const std::vector<const Type*> types = leaves_of(result);
  Outcome outcome{.returns = true};
  outcome.outputs = writer_.function().add_node(
      {writer_.name(), Operation::own("Call", {}, static_cast<int>(types.size()))},
      std::move(inputs), CallKind::kClosure);
  // Any result may be an argument, a capture or another result.
  std::vector<Storage*> overlapping = writer_.storages_read();
  for (size_t i = 0; i < types.size(); ++i) {
    outcome.results.push_back(
        stored_leaf(writer_.memory(), *types[i], outcome.outputs[i], overlapping));
    if (outcome.results[i].storage != nullptr) overlapping = {outcome.results[i].storage};
  }
  return outcome;
}

// It holds the values that its captures have now, so updating one of those spoils it.
Term CallWriter::make_closure(const Term& function) {
  NodeWriter reader(writer_.function(), writer_.memory(), writer_.name());
  Operands inputs;
  Operation operation = Operation::own("Partial");
  if (function.is_choice()) {
    operation.type = function.chooses_by == CallKind::kIndex ? "SwitchLayer" : "Switch";
    inputs.push_back(function.operand);
  }
  if (function.graph == nullptr) {
    for (const Term& part : function.items())
      for (const Term& leaf : leaves_as(part, own_type(part))) inputs.push_back(reader.read(leaf));
  } else {
    const Graph& graph = *function.graph;
    for (const Term& leaf : argument_leaves(graph, bound_then(function, {})))
      inputs.push_back(reader.read(leaf));
    const FunctionId id =
        instances_.find_or_add(plain_instance(graph, writer_.memory().has_updates()));
    if (!instances_.effects_of(id, writer_.function().id()).writes.empty())
      throw ModelError(
          "function \"{}\" is passed as a value, and updates an argument or a capture in place",
          onnx::shortened(graph.name));
    operation.attributes["function"] = int64_t{id};
  }
  return stored_leaf(writer_.memory(), {Kind::kFunction},
                     reader.apply(std::move(operation), std::move(inputs))[0],
                     reader.storages_read());
}

}  // namespace troupe::core::mindir
