#include <map>

#include "api/bridge.hpp"

namespace troupe {
namespace {

double weight_bytes_of(const Model& model) {
  const core::LoadedModel& loaded = *core::Access::inner(model);
  if (loaded.checkpoint) return loaded.checkpoint->bytes;
  std::map<const core::Weight*, double> weights;
  for (const core::Function& function : loaded.program.functions)
    for (const core::Variable& variable : function.variables)
      if (variable.weight) weights[variable.weight.get()] = variable.weight->byte_size();
  double bytes = 0;
  for (const auto& [weight, own] : weights) bytes += own;
  return bytes;
}

// A decoder can use any amount for its KV cache.
double claim_to_the_rest(const Model& model) {
  return Generator::accepts(model) ? 4 : 1;
}

}  // namespace

std::vector<SessionOptions> share_workers(const std::vector<Model>& models,
                                          const SessionOptions& options) {
  return core::guarded([&] {
    const auto workers = std::make_shared<core::SharedWorkers>(core::inner(options));
    std::vector<core::Tenancy> tenancies;
    double all_bytes = 0;
    double all_claims = 0;
    for (const Model& model : models) {
      tenancies.push_back({workers, weight_bytes_of(model), 0, claim_to_the_rest(model)});
      all_bytes += tenancies.back().own_bytes;
      all_claims += tenancies.back().part_of_rest;
    }
    std::vector<SessionOptions> shared(models.size(), options);
    for (size_t i = 0; i < models.size(); ++i) {
      tenancies[i].all_bytes = all_bytes;
      tenancies[i].part_of_rest /= all_claims;
      shared[i].tenancy = std::make_shared<const core::Tenancy>(tenancies[i]);
    }
    return shared;
  });
}

}  // namespace troupe
