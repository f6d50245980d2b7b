#include "cluster/recipes.hpp"

#include <string>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"
#include "cluster/weight_pages.hpp"
#include "compute/kernel.hpp"
#include "compute/parallel.hpp"
#include "compute/simd_target.hpp"

namespace troupe::core {
namespace {

Tensor run_recipe(const Weight& weight, std::span<const Value> sources) {
  const std::vector<Value> outputs = Kernel(weight.recipe).evaluate(sources);
  const Tensor result = outputs.empty() ? Tensor() : outputs[0].tensor();
  if (!result || result.type() != weight.type || result.shape() != weight.shape)
    throw ModelError("{} gives {} for a weight that is declared as {}{}", weight.recipe, result,
                     weight.type, weight.shape);
  return result;
}

}  // namespace

std::vector<ContentHash> recipe_keys(std::span<const Weight* const> weights,
                                     FunctionRef<Fingerprint(const Tensor&)> fingerprint_of) {
  const std::vector<const Weight*> order = with_sources(weights);
  std::vector<std::string> contents(order.size());
  parallel_for(std::ssize(order), kLeastParallelCost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Tensor& stored = order[i]->stored;
      if (stored && stored.type() == kString) append_key(contents[i], stored);
      if (stored && stored.type() != kString) contents[i] = to_string(fingerprint_of(stored));
    }
  });

  const std::string layout = fmt::format("layout {} for {}", kWeightLayoutVersion, simd_target());
  std::unordered_map<const Weight*, ContentHash> keys;
  for (size_t i = 0; i < order.size(); ++i) {
    const Weight& weight = *order[i];
    std::string text = std::move(contents[i]);
    if (!weight.stored) {
      text = fmt::format("{}{} {}:", weight.type, weight.shape, layout);
      append_key(text, weight.recipe);
    }
    for (const auto& source : weight.sources)
      text += source ? fmt::format("{}{} {};", source->type, source->shape, keys.at(source.get()))
                     : ";";
    keys[&weight] = ContentHash::of(std::as_bytes(std::span(text)));
  }

  std::vector<ContentHash> result;
  result.reserve(weights.size());
  for (const Weight* weight : weights) result.push_back(keys.at(weight));
  return result;
}

std::vector<Tensor> evaluate_recipes(std::span<const Weight* const> weights) {
  const std::vector<const Weight*> order = with_sources(weights);
  std::unordered_map<const Weight*, int64_t> uses_left;
  for (const Weight* weight : weights) ++uses_left[weight];
  for (const Weight* weight : order)
    for (const auto& source : weight->sources) ++uses_left[source.get()];

  std::unordered_map<const Weight*, Tensor> tensors;
  for (const Weight* weight : order) {
    std::vector<Value> sources;
    sources.reserve(weight->sources.size());
    for (const auto& source : weight->sources) sources.emplace_back(tensors[source.get()]);
    tensors[weight] = weight->stored ? weight->stored : run_recipe(*weight, sources);
    for (const auto& source : weight->sources) {
      if (!source || --uses_left[source.get()] > 0) continue;
      const Tensor used = std::exchange(tensors[source.get()], {});
      drop_pages(used, used.bytes());
    }
  }

  std::vector<Tensor> result;
  result.reserve(weights.size());
  for (const Weight* weight : weights) result.push_back(tensors.at(weight));
  return result;
}

}  // namespace troupe::core
