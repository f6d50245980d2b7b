#include "analysis/diagnose.hpp"
#include "api/bridge.hpp"
#include "api/rendering.hpp"
#include "graph/worker_needs.hpp"

namespace troupe {
namespace core {
namespace {

// Says what one unit is, and where its arrows lead.
class UnitDescriber {
 public:
  UnitDescriber(const Plan& plan, const Wiring& wiring, const Estimator& estimator, UnitId id)
      : plan_(plan),
        wiring_(wiring),
        estimator_(estimator),
        unit_(wiring.units[id]),
        function_(plan.program.functions[unit_.function]),
        json_{{"id", id}, {"function", function_.name}, {"arrows", Json::array()}} {}

  Json describe() && {
    std::visit(*this, unit_.role);
    return std::move(json_);
  }

  void operator()(const StageUnit& stage) {
    json_["kind"] = "kernel";
    json_["operators"] = Json::object();
    json_["flops"] = 0.0;
    for (int32_t position = stage.first_node; position < stage.end_node; ++position) {
      const Node& node = function_.nodes[position];
      Json& count = json_["operators"][to_string(node.operation)];
      count = count.is_null() ? 1 : count.get<int>() + 1;
      json_["flops"] = json_["flops"].get<double>() + estimator_.operations(function_, node);
      if (node.is_call()) json_["local_calls"].push_back(call_json(node));
    }
    for (size_t i = 0; i < stage.outputs.size(); ++i) add_arrows(stage.outputs[i], stage.arrows[i]);
  }

  void operator()(const SwitchUnit& call) {
    const Node& node = function_.nodes[call.node];
    json_["kind"] = "switch";
    json_["call"] = call_json(node);
    json_["tail_call"] = !call.site;
    for (size_t i = 0; call.site && i < node.outputs.size(); ++i)
      add_arrows(node.outputs[i], wiring_.sites[*call.site].results[i], "on return");
  }

  void operator()(const GateUnit& gate) {
    const Node& node = function_.nodes[gate.node];
    json_["kind"] = "gate";
    json_["node"] = node.name;
    for (size_t arm = 0; arm < node.arms.size(); ++arm)
      for (size_t i = 0; i < unit_.inputs.size(); ++i)
        add_arrows(unit_.inputs[i], gate.arrows[arm][i], branch_name(node, arm));
  }

  void operator()(const ExitUnit&) {
    json_["kind"] = "exit";
    for (VariableId result : unit_.inputs) json_["results"].push_back(name_of(result));
  }

  void operator()(const FinishUnit&) { json_["kind"] = "done"; }

 private:
  std::string name_of(VariableId id) const {
    return id == kOmitted ? "none" : function_.variables[id].name;
  }

  std::string branch_name(const Node& node, size_t arm) const {
    if (node.call == CallKind::kCondition) return arm == 0 ? "if true" : "if false";
    if (node.call == CallKind::kIndex) return fmt::format("if {}", arm);
    if (node.call == CallKind::kDirect) return "always";
    return "if " + plan_.program.functions[node.arms[arm].function].name;
  }

  Json call_json(const Node& node) const {
    Json json = {{"node", node.name}, {"operator", to_string(node.operation)}};
    for (size_t arm = 0; arm < node.arms.size(); ++arm)
      json["arms"].push_back({{"branch", branch_name(node, arm)},
                              {"function", plan_.program.functions[node.arms[arm].function].name}});
    return json;
  }

  void add_arrows(VariableId value, const Arrows& arrows, const std::string& branch = "") {
    for (const Slot& slot : arrows)
      json_["arrows"].push_back({{"branch", branch},
                                 {"value", name_of(value)},
                                 {"bytes", estimator_.bytes(function_.fact(value))},
                                 {"actor", slot.unit},
                                 {"worker", wiring_.worker_of(slot.unit)}});
  }

  const Plan& plan_;
  const Wiring& wiring_;
  const Estimator& estimator_;
  const Unit& unit_;
  const Function& function_;
  Json json_;
};

Json plan_json(const Program& imported, const LaunchOptions& options) {
  expect_supported_operators(imported);
  Analysis analysis = analyse(imported, {.rewrites = options.rewrites});
  const Estimator estimator(analysis.program, options.shapes);
  std::vector<std::string> addresses = options.workers;
  addresses.resize(options.worker_count());
  const Layout layout = partition(std::move(analysis.program), estimator,
                                  ClusterProfile::assumed(addresses), options.placement);
  const Plan& plan = *layout.replicas.front().plan;
  const Wiring wiring = wire(plan);

  Json workers = Json::array();
  for (WorkerId worker = 0; worker < plan.worker_count; ++worker) {
    size_t weight_bytes = 0;
    for (const auto& weight : weights_of(plan, wiring, worker)) weight_bytes += weight->byte_size();
    Json functions = Json::array();
    for (FunctionId id : local_functions(plan, wiring, worker))
      functions.push_back({{"name", plan.program.functions[id].name},
                           {"nodes", plan.program.functions[id].nodes.size()}});
    workers.push_back({{"address", options.workers.empty() ? "" : options.workers[worker]},
                       {"weight_bytes", weight_bytes},
                       {"actors", Json::array()},
                       {"local_functions", functions}});
  }
  for (UnitId id = 0; id < std::ssize(wiring.units); ++id)
    workers[wiring.worker_of(id)]["actors"].push_back(
        UnitDescriber(plan, wiring, estimator, id).describe());
  return {{"assumed_shapes", estimator.assumptions()},
          {"warnings", analysis.warnings},
          {"rewrites", analysis.rewrites},
          {"workers", workers}};
}

std::string counts_text(const Json& counts) {
  std::string text;
  for (const auto& [name, count] : counts.items())
    text += fmt::format("{}{} x{}", text.empty() ? "" : ", ", name, count.get<int64_t>());
  return text;
}

std::string call_text(const Json& call) {
  std::string text = fmt::format("{} \"{}\"", call["operator"].get<std::string>(),
                                 call["node"].get<std::string>());
  for (const Json& arm : call["arms"])
    text += fmt::format("\n        {}: calls {}", arm["branch"].get<std::string>(),
                        arm["function"].get<std::string>());
  return text;
}

std::string actor_text(const Json& actor, WorkerId worker) {
  std::string text =
      fmt::format("    #{} {}", actor["id"].get<int>(), actor["kind"].get<std::string>());
  if (actor.contains("operators"))
    text +=
        fmt::format(" ({}): {}", quantity(actor["flops"], "FLOP"), counts_text(actor["operators"]));
  for (const Json& call : actor.value("local_calls", Json::array()))
    text += "\n      local " + call_text(call);
  if (actor.contains("call"))
    text += (actor["tail_call"] ? " for the tail call of " : " for ") + call_text(actor["call"]);
  if (actor.contains("node")) text += fmt::format(" for \"{}\"", actor["node"].get<std::string>());
  if (actor.contains("results"))
    text += fmt::format(" returns {}",
                        fmt::join(actor["results"].get<std::vector<std::string>>(), ", "));
  for (const Json& arrow : actor["arrows"]) {
    const auto branch = arrow["branch"].get<std::string>();
    text += fmt::format("\n        {}{} -> #{}", branch.empty() ? "" : branch + ": ",
                        arrow["value"].get<std::string>(), arrow["actor"].get<int>());
    if (arrow["worker"] != worker)
      text += fmt::format(" on worker {} ({})", arrow["worker"].get<int>(),
                          quantity(arrow["bytes"], "B"));
  }
  return text + "\n";
}

std::string plan_text(const Json& json) {
  std::string text;
  if (const auto assumed = json["assumed_shapes"].get<std::vector<std::string>>(); !assumed.empty())
    text += fmt::format("assuming {}\n", fmt::join(assumed, " "));
  for (const Json& warning : json["warnings"])
    text += "warning: " + warning.get<std::string>() + "\n";
  if (!json["rewrites"].empty()) text += "rewrites: " + counts_text(json["rewrites"]) + "\n";
  for (WorkerId id = 0; id < std::ssize(json["workers"]); ++id) {
    const Json& worker = json["workers"][id];
    const auto address = worker["address"].get<std::string>();
    text += fmt::format("worker {}{}: {} of weights\n", id, address.empty() ? "" : " at " + address,
                        quantity(worker["weight_bytes"], "B"));
    Json function;
    for (const Json& actor : worker["actors"]) {
      if (std::exchange(function, actor["function"]) != actor["function"])
        text += "  in " + function.get<std::string>() + "\n";
      text += actor_text(actor, id);
    }
    for (const Json& local : worker["local_functions"])
      text += fmt::format("  in its trampoline: {} ({} nodes)\n", local["name"].get<std::string>(),
                          local["nodes"].get<int>());
  }
  return text;
}

}  // namespace
}  // namespace core

std::string describe_plan(const Model& model, const SessionOptions& options, Format format) {
  return core::guarded([&] {
    const core::Json json =
        core::plan_json(core::Access::inner(model)->program, core::inner(options));
    return format == Format::kJson ? core::to_text(json) : core::plan_text(json);
  });
}

}  // namespace troupe
