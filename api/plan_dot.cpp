// Draws a plan's quickest replica: a frame for each worker, and a shape for each actor.

#include <map>
#include <tuple>

#include "api/plan_views.hpp"

namespace troupe::core {
namespace {

// With more actors than this, each worker is one box.
constexpr size_t kMostDrawnActors = 150;
constexpr size_t kMostDrawnOperators = 4;
constexpr size_t kLongestDrawnLine = 60;
constexpr int kLauncherId = -1;

// The quoted label that shows these lines as they are, whatever bytes they hold.
std::string dot_label(const std::vector<std::string>& lines) {
  std::string label;
  for (std::string line : lines) {
    if (line.size() > kLongestDrawnLine)
      line = line.substr(0, kLongestDrawnLine / 2) + "..." +
             line.substr(line.size() - kLongestDrawnLine / 2);
    if (!label.empty()) label += "\\n";
    // A trip through JSON mends what is not UTF-8.
    for (const char letter : Json::parse(to_text(line)).get<std::string>()) {
      if (letter == '"' || letter == '\\') label += '\\';
      label += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
      if (letter == '&') label += "amp;";
    }
  }
  return '"' + label + '"';
}

std::vector<std::string> kernel_lines(const Json& actor) {
  std::vector<std::string> lines = most_frequent_first(actor["operators"]);
  if (lines.size() > kMostDrawnOperators) {
    lines.resize(kMostDrawnOperators - 1);
    lines.push_back(fmt::format("... {} nodes in all", actor["nodes"].size()));
  }
  lines.insert(lines.begin(),
               fmt::format("#{}: {}", actor["id"].get<int>(), quantity(actor["flops"], "FLOP")));
  return lines;
}

class PlanDrawing {
 public:
  explicit PlanDrawing(const Json& plan) : plan_(plan), replica_(plan["replicas"][0]) {
    size_t actors = 0;
    for (const int worker : replica_["workers"]) actors += plan["workers"][worker]["actors"].size();
    shows_actors_ = actors <= kMostDrawnActors;
  }

  std::string draw() && {
    std::vector<std::string> title = {speed_text(plan_)};
    if (plan_["replicas"].size() > 1)
      title.push_back(fmt::format("the first of {} replicas", plan_["replicas"].size()));
    dot_ = fmt::format(R"(digraph plan {{
  graph [label={}, labelloc=t, fontname=Helvetica, fontsize=12, newrank=true, nodesep=0.3, ranksep=0.3]
  node [fontname=Helvetica, fontsize=10, style=filled, fillcolor=white, height=0.3]
  edge [fontname=Helvetica, fontsize=9, color=gray45, arrowsize=0.7]
  inputs [shape=plaintext]
  outputs [shape=plaintext]
)",
                       dot_label(title));
    add_edges("inputs", kLauncherId, replica_["inputs"]);
    for (const int worker : replica_["workers"]) draw_worker(worker);
    for (const auto& [key, edge] : edges_) {
      const auto& [from, to, branch] = key;
      const std::string bytes = quantity(edge.bytes, "B");
      dot_ += fmt::format(
          "  {} -> {} [label={}{}]\n", from, to,
          dot_label({fmt::format(" {}{}{}", branch, branch.empty() ? "" : ": ", bytes)}),
          edge.crosses ? ", color=firebrick, fontcolor=firebrick, penwidth=1.6" : "");
    }
    return dot_ + decisions_ + "}\n";
  }

 private:
  struct Edge {
    double bytes = 0;
    bool crosses = false;  // from one process to another
  };

  std::string node_name(int actor, int worker) const {
    if (actor == kLauncherId) return "outputs";
    return shows_actors_ ? fmt::format("a{}", actor) : fmt::format("w{}", worker);
  }

  void add_edges(const std::string& from, int worker, const Json& arrows) {
    for (const ArrowBundle& bundle : bundled(arrows)) {
      const std::string to = node_name(bundle.actor, bundle.worker);
      if (!shows_actors_ && to == from) continue;
      Edge& edge = edges_[{from, to, shows_actors_ ? bundle.branch : ""}];
      edge.bytes += bundle.bytes;
      edge.crosses = bundle.worker != worker;
    }
  }

  void draw_worker(int id) {
    const Json& worker = plan_["workers"][id];
    std::vector<std::string> lines = {
        worker_title(plan_, id),
        fmt::format("{} of weights, busy for {}", quantity(worker["weight_bytes"], "B"),
                    quantity(worker["busy_seconds"], "s"))};
    if (shows_actors_) {
      dot_ += fmt::format(
          "  subgraph cluster_{} {{\n    graph [label={}, fontsize=11, style=\"filled,rounded\", "
          "color=gray70, fillcolor=gray96]\n",
          id, dot_label(lines));
      for (const Json& actor : worker["actors"]) draw_actor(actor);
      dot_ += "  }\n";
    } else {
      lines.push_back(fmt::format("{} actors", worker["actors"].size()));
      dot_ += fmt::format("  w{} [shape=box, label={}]\n", id, dot_label(lines));
    }
    // What a call returns is drawn from the exits that send it, not from its switch.
    for (const Json& actor : worker["actors"])
      if (actor["kind"] != "switch")
        add_edges(node_name(actor["id"], id), id, actor.value("returns", actor["arrows"]));
    for (const Json& actor : worker["actors"])
      if (shows_actors_ && actor["kind"] == "switch") draw_decisions(actor);
  }

  void draw_actor(const Json& actor) {
    const int id = actor["id"];
    const auto add = [&](std::string_view look, const std::vector<std::string>& lines) {
      dot_ += fmt::format("    a{} [{}, label={}, tooltip={}]\n", id, look, dot_label(lines),
                          dot_label({actor["function"]}));
    };
    if (actor["kind"] == "kernel")
      add("shape=box, fillcolor=lightblue", kernel_lines(actor));
    else if (actor["kind"] == "switch")
      add("shape=hexagon, margin=0, fillcolor=khaki",
          {fmt::format("#{} switch", id), actor["call"]["node"]});
    else if (actor["kind"] == "gate")
      add("shape=box, style=\"filled,rounded\", fillcolor=lightyellow",
          {fmt::format("#{} gate", id)});
    else if (actor["kind"] == "exit")
      add("shape=box, style=\"filled,rounded\", fillcolor=palegreen",
          {fmt::format("#{} exit", id)});
  }

  void draw_decisions(const Json& call) {
    const Json& gates = call["gates"];
    // A tail call's last gate is its function's finisher, which is not drawn.
    for (size_t i = 0; i + (call["tail_call"] ? 1 : 0) < gates.size(); ++i)
      decisions_ += fmt::format("  a{} -> a{} [style=dashed, color=goldenrod]\n",
                                call["id"].get<int>(), gates[i].get<int>());
  }

  const Json& plan_;
  const Json& replica_;
  bool shows_actors_;
  std::string dot_;
  std::string decisions_;
  std::map<std::tuple<std::string, std::string, std::string>, Edge> edges_;
};

}  // namespace

std::string plan_dot(const Json& plan) {
  return PlanDrawing(plan).draw();
}

}  // namespace troupe::core
