#include "compute/inference_cache.hpp"

namespace troupe::core {
namespace {

// A longer key holds data rather than a shape, which would be kept alive for nothing.
constexpr size_t kLongestKey = 4096;

void append_outline(std::string& key, FactKind kind, ElementType type, const Shape& shape) {
  key += {static_cast<char>(kind), static_cast<char>(type), static_cast<char>(shape.rank())};
  key.append(reinterpret_cast<const char*>(shape.begin()), shape.rank() * sizeof(int64_t));
}

void append_value(std::string& key, const Value& value, bool with_elements) {
  if (const Tensor& tensor = value.tensor()) {
    append_outline(key, FactKind::kTensor, tensor.type(), tensor.shape());
    key += static_cast<char>(with_elements);
    if (with_elements) append_key(key, tensor);
  } else {
    const Fact outline = Fact::outline(value);
    append_outline(key, outline.kind, outline.type, {});
  }
}

// A fact that a value could have given gets that value's key.
void append_fact(std::string& key, const Fact& fact) {
  if (fact.value) return append_value(key, fact.value, true);
  const std::optional<Shape> shape = fact.shape.concrete();
  if (fact.is_tensor() && shape && !fact.may_be_none) {
    append_outline(key, fact.kind, fact.type, *shape);
    key += '\0';
    return;
  }
  const auto append_text = [&](const std::string& text) {
    key += fmt::format("~{}:{}", text.size(), text);
  };
  append_text(to_string(fact));
  append_text(to_string(fact.length));
  if (fact.shape.has_rank())
    for (const Dim& dim : fact.shape.dims()) append_text(dim.symbol_name().value_or(""));
}

}  // namespace

std::shared_ptr<const Facts> InferenceCache::infer(const KeyedKernel& keyed,
                                                   std::span<const Value> inputs) {
  thread_local std::string key;  // keeps its room from call to call
  key.clear();
  if (capacity_ > 0) {
    key = keyed.key;
    for (size_t i = 0; i < inputs.size(); ++i)
      append_value(key, inputs[i], keyed.kernel.shape_depends_on(i));
  }
  return find_or_infer(key, [&] {
    Facts facts;
    facts.reserve(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      Fact& fact = facts.emplace_back(keyed.kernel.describe(i, inputs[i]));
      if (fact.value) fact.value = fact.value.clone();  // It may be borrowed, and reach the cache.
    }
    return keyed.kernel.infer(facts);
  });
}

std::shared_ptr<const Facts> InferenceCache::infer(const KeyedKernel& keyed, const Facts& inputs) {
  Facts facts = inputs;
  std::string key = keyed.key;
  for (size_t i = 0; i < facts.size(); ++i) {
    if (!keyed.kernel.shape_depends_on(i)) facts[i] = facts[i].without_elements();
    if (facts[i].value) facts[i].value = facts[i].value.clone();
    append_fact(key, facts[i]);
  }
  return find_or_infer(key, [&] { return keyed.kernel.infer(facts); });
}

std::shared_ptr<const Facts> InferenceCache::find_or_infer(std::string_view key,
                                                           FunctionRef<Facts()> infer) {
  std::unique_lock lock(mutex_);
  if (const auto found = index_.find(key); found != index_.end()) {
    ++counts_.hits;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->second;
  }
  ++counts_.misses;
  lock.unlock();
  const std::string own_key(key);
  auto facts = std::make_shared<const Facts>(infer());
  if (capacity_ == 0 || own_key.size() > kLongestKey) return facts;

  lock.lock();
  if (index_.contains(own_key)) return facts;
  if (entries_.size() == capacity_) {
    index_.erase(entries_.back().first);
    entries_.pop_back();
  }
  entries_.emplace_front(own_key, facts);
  index_.emplace(entries_.front().first, entries_.begin());
  return facts;
}

InferenceCache::Counts InferenceCache::counts() const {
  const std::scoped_lock lock(mutex_);
  return {counts_.hits, counts_.misses, std::ssize(entries_)};
}

void InferenceCache::clear() {
  const std::scoped_lock lock(mutex_);
  index_.clear();
  entries_.clear();
}

}  // namespace troupe::core
