#include "formats/mindir/instances.hpp"

#include <fmt/format.h>

#include "formats/mindir/leaves.hpp"

namespace troupe::core::mindir {
namespace {

// Shapes are left out, since analysis specialises on those.
std::string layout_of(const Type& type) {
  if (&type == &unused_result()) return "unused";
  std::string layout = fmt::format("{}:{}(", static_cast<int>(type.kind), type.element);
  for (const Type& item : type.items) layout += layout_of(item);
  return layout + ")";
}

std::string key_of(const Instance& instance) {
  std::string key =
      fmt::format("{}{};{}", layout_of(*instance.result), fmt::join(instance.storages, ","),
                  fmt::join(instance.handed_back, ","));
  for (const std::vector<StorageId>& earlier : instance.overlaps)
    key += fmt::format(";{}", fmt::join(earlier, ","));
  return key;
}

template <class T>
void add_all(std::set<T>& set, const std::set<T>& more) {
  set.insert(more.begin(), more.end());
}

}  // namespace

Instance plain_instance(const Graph& graph, bool has_updates) {
  Instance instance{&graph, &graph.output.type};
  for (const ValueInfo& input : graph.inputs) {
    for (const Type* leaf : leaves_of(input.type)) {
      const bool is_stored = has_updates && can_be_updated(*leaf);
      instance.storages.push_back(is_stored ? std::ssize(instance.overlaps) : Instance::kNoStorage);
      if (is_stored) instance.overlaps.emplace_back();
    }
  }
  return instance;
}

void Effects::join(const Effects& other) {
  add_all(reads, other.reads);
  add_all(writes, other.writes);
  add_all(updated_parts, other.updated_parts);
  add_all(replaced, other.replaced);
  if (!other.sources) return;
  if (!sources) sources = other.sources;
  for (size_t i = 0; i < sources->size(); ++i) {
    Source& source = (*sources)[i];
    const Source& more = (*other.sources)[i];
    if (source.same_as_given != more.same_as_given) source.same_as_given.reset();
    if (source.same_as_result != more.same_as_result) source.same_as_result.reset();
    add_all(source.overlapped_given, more.overlapped_given);
    add_all(source.overlapped_results, more.overlapped_results);
  }
}

FunctionId Instances::find_or_add(Instance instance) {
  const auto [found, is_new] = ids_.try_emplace({instance.graph, key_of(instance)});
  if (is_new) {
    found->second = FunctionBuilder::reserve(program_);
    entries_.push_back({std::move(instance)});
    pending_.insert(found->second);
  }
  return found->second;
}

// The newest comes first, so that a caller waits for all of its callees.
std::optional<FunctionId> Instances::take_pending() {
  if (pending_.empty()) return std::nullopt;
  return pending_.extract(std::prev(pending_.end())).value();
}

const Effects& Instances::effects_of(FunctionId callee, FunctionId caller) {
  entries_[callee].callers.insert(caller);
  return entries_[callee].effects;
}

void Instances::add_effects(FunctionId id, const Effects& effects) {
  Entry& entry = entries_[id];
  const Effects before = entry.effects;
  entry.effects.join(effects);
  if (entry.effects != before) add_all(pending_, entry.callers);
}

}  // namespace troupe::core::mindir
