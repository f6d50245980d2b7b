#include "api/session_options.hpp"

#include "api/bridge.hpp"
#include "api/progress.hpp"
#include "cluster/hosts/cluster_file.hpp"
#include "cluster/hosts/machine_share.hpp"
#include "cluster/hosts/watched_workers.hpp"
#include "cluster/weight_store.hpp"
#include "placement/loopback.hpp"

namespace troupe::core {
namespace {

constexpr int kMostLocalWorkers = 256;

bool is_placement(std::string_view text) {
  return Placement::parse(text).has_value();
}

int count_numa_nodes() {
  return nodes_needed_for(0, Topology().nodes());
}

constexpr SessionOption kSessionOptions[] = {
    {"local", &SessionOptions::local, "--local", "[N]",
     "Start this many workers on this machine, or one for each NUMA node", kMostLocalWorkers,
     nullptr, true, count_numa_nodes},
    {"workers", &SessionOptions::workers, "--workers", "HOST:PORT,...", "Use these running workers",
     0, nullptr, true},
    {"cluster", &SessionOptions::cluster, "--cluster", "FILE",
     "Use the workers of this cluster file", 0, nullptr, true},
    {"key", &SessionOptions::key, "--key", "FILE",
     "The workers' key; - reads it from standard input"},
    {"goal", &SessionOptions::goal, "--goal", "latency|throughput",
     "What auto placement is for; latency by default", 0,
     [](std::string_view text) { return text == "latency" || text == "throughput"; }},
    {"pins", &SessionOptions::pins, "--pin", "NODES=WORKER",
     "Run the nodes of this name or pattern on that worker; may be repeated"},
    {"placement", &SessionOptions::placement, "--placement",
     "auto|pipeline|tensor|experts|random:SEED", "How to cut the model; auto by default", 0,
     is_placement},
    {"weights", &SessionOptions::weights, "--weights", "f32|bf16|int8|int4",
     "Compress the constant matrices at load; f32 multiplies bfloat16 ones in float32", 0,
     [](std::string_view text) {
       return text == "f32" || text == "bf16" || text == "int8" || text == "int4";
     }},
    {"rewrites", &SessionOptions::rewrites, "--no-rewrites", "",
     "Neither fuse operators nor inline calls"},
    {"threads", &SessionOptions::threads, "--threads", "N", "Compute threads in each process",
     kMostThreads},
    {"cache", &SessionOptions::cache, "--cache", "DIR",
     "The weight cache; ~/.cache/troupe by default"},
    {"shapes", &SessionOptions::shapes, "--shape", "NAME=1x128",
     "An input's sizes, to plan or inspect for; may be repeated"},
    {"program", &SessionOptions::program},
    {"trace", &SessionOptions::trace},
};

void check_value(const SessionOption& option, int count) {
  if (count < 0 || count > option.most)
    throw InputError("{} is {}, not from 0 to {}", option.name, count, option.most);
}

void check_value(const SessionOption& option, const std::string& text) {
  if (option.accepts != nullptr && !option.accepts(text))
    throw InputError("{} is \"{}\", not {}", option.name, text, option.form);
}

void check_value(const SessionOption&, const auto&) {}

void check_options(const SessionOptions& options) {
  const SessionOptions defaults;
  std::vector<std::string_view> naming_workers;
  for (const SessionOption& option : kSessionOptions) {
    const auto check_if_given = [&](auto field) {
      if (options.*field == defaults.*field) return;
      check_value(option, options.*field);
      if (option.names_workers) naming_workers.emplace_back(option.name);
    };
    std::visit(check_if_given, option.field);
  }
  if (naming_workers.size() > 1)
    throw InputError("{} cannot be used together", fmt::join(naming_workers, " and "));
  if (!options.weights.empty() && !options.rewrites)
    throw InputError("weights cannot be compressed without the rewrites");
}

Placement placement_of(const SessionOptions& options) {
  Placement placement = Placement::parse(options.placement).value();
  if (options.goal == "throughput") placement.goal = Placement::Goal::kThroughput;
  for (const auto& [nodes, worker] : options.pins) placement.pins.push_back({nodes, worker});
  return placement;
}

WorkerProfile on_paper(const ClusterFile::Host& host) {
  constexpr double kGiga = 1e9;
  const std::string machine = host.address.substr(0, host.address.rfind(':'));
  return {.operations_per_second = host.gflops * kGiga,
          .memory_bytes_per_second = host.bandwidth_gbytes * kGiga,
          .memory_bytes = host.memory_bytes,
          .threads = std::max(host.threads, 1),
          .byte_operations_per_second = host.int8_gops * kGiga,
          .machine = std::hash<std::string>()(machine)};
}

ClusterProfile on_paper(const ClusterFile& file) {
  const LinkProfile link{file.link_gbits * 1e9 / 8, file.link_latency_ms / 1e3};
  ClusterProfile profile{.launcher_links = std::vector(file.hosts.size(), link)};
  for (const ClusterFile::Host& host : file.hosts) {
    profile.addresses.push_back(host.address);
    profile.workers.push_back(on_paper(host));
  }
  for (const WorkerProfile& from : profile.workers) {
    std::vector<LinkProfile>& links = profile.links.emplace_back();
    for (const WorkerProfile& to : profile.workers)
      links.push_back(from.machine == to.machine ? kInsideAMachine : link);
  }
  return profile;
}

}  // namespace

std::span<const SessionOption> session_option_table() {
  return kSessionOptions;
}

const SessionOption& session_option(std::string_view name) {
  const auto* found = std::ranges::find(kSessionOptions, name, &SessionOption::name);
  if (found == std::end(kSessionOptions)) throw InputError("there is no option {}", name);
  return *found;
}

LaunchOptions inner(const SessionOptions& options) {
  check_options(options);
  LaunchOptions result{.local_workers = options.local,
                       .workers = options.workers,
                       .threads = options.threads,
                       .placement = placement_of(options),
                       .shapes = inner(options.shapes),
                       .rewrites = options.rewrites,
                       .weights = options.weights,
                       .cache = options.cache.empty() ? default_cache_folder() : options.cache,
                       .program = options.program,
                       .on_progress = progress_for(options),
                       .trace = options.trace,
                       .seed = options.seed};
  if (options.on_warning) result.on_warning = options.on_warning;
  if (options.tenancy) result.tenancy = *options.tenancy;
  std::filesystem::path key = options.key;
  if (!options.cluster.empty()) {
    const ClusterFile file = ClusterFile::load(options.cluster);
    result.on_paper = on_paper(file);
    result.workers = result.on_paper.addresses;
    result.workers_now = WatchedWorkers(options.cluster, result.workers, result.on_warning);
    if (key.empty()) key = file.key;
  }
  if (!key.empty() && !result.workers.empty())
    result.network = on_bus(std::nullopt, {Key::load(key)});
  return result;
}

}  // namespace troupe::core
