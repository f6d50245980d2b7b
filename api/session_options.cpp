#include "api/bridge.hpp"
#include "cluster/hosts/cluster_file.hpp"
#include "cluster/weight_store.hpp"

namespace troupe::core {
namespace {

Placement placement_of(const SessionOptions& options) {
  Placement placement = Placement::parse(options.placement);
  if (options.goal == "throughput")
    placement.goal = Placement::Goal::kThroughput;
  else if (options.goal != "latency")
    throw InputError("the goal \"{}\" is not latency or throughput", options.goal);
  for (const auto& [nodes, worker] : options.pins) placement.pins.push_back({nodes, worker});
  return placement;
}

std::string checked_weights(const SessionOptions& options) {
  if (options.weights.empty()) return {};
  if (options.weights != "bf16" && options.weights != "int8")
    throw InputError("the weight format \"{}\" is not bf16 or int8", options.weights);
  if (!options.rewrites) throw InputError("weights cannot be compressed without the rewrites");
  return options.weights;
}

ClusterProfile on_paper(const ClusterFile& file) {
  const LinkProfile link{file.link_gbits * 1e9 / 8};
  ClusterProfile profile;
  for (const ClusterFile::Host& host : file.hosts) {
    profile.addresses.push_back(host.address);
    profile.workers.push_back({host.gflops * 1e9, 0, host.memory_bytes, std::max(host.threads, 1)});
    profile.links.emplace_back(file.hosts.size(), link);
    profile.launcher_links.push_back(link);
  }
  return profile;
}

}  // namespace

LaunchOptions inner(const SessionOptions& options) {
  LaunchOptions result{
      .local_workers = options.local,
      .workers = options.workers,
      .threads = options.threads,
      .placement = placement_of(options),
      .shapes = inner(options.shapes),
      .rewrites = options.rewrites,
      .weights = checked_weights(options),
      .cache = options.cache.empty() ? WeightStore::default_folder() : options.cache,
      .program = options.program,
      .on_progress = options.on_progress,
      .trace = options.trace};
  if (options.on_warning) result.on_warning = options.on_warning;
  std::filesystem::path key = options.key;
  if (!options.cluster.empty()) {
    if (!options.workers.empty())
      throw InputError("workers and a cluster file cannot be used together");
    const ClusterFile file = ClusterFile::load(options.cluster);
    result.on_paper = on_paper(file);
    result.workers = result.on_paper.addresses;
    if (key.empty()) key = file.key;
  }
  if (!key.empty() && !result.workers.empty())
    result.network = on_bus(std::nullopt, {Key::load(key)});
  return result;
}

}  // namespace troupe::core
