// Draws a plan's quickest replica: a lane for each worker, and a shape for each actor.

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "base/printable.hpp"
#include "views/plan_views.hpp"

namespace troupe::core {
namespace {

// More than this cannot be followed, so actors then share shapes.
constexpr size_t kMostShapes = 40;
constexpr size_t kMostEdges = 60;
constexpr size_t kMostDrawnOperators = 3;
constexpr size_t kLongestDrawnLine = 40;
constexpr int kLauncherId = -1;

// What one shape stands for: an actor, all of a function's stages on one worker, or a whole worker.
enum class Detail { kActors, kFunctions, kWorkers };

using ActorGroup = std::vector<const Json*>;

// Takes the middle out of a long line, without cutting a character.
std::string shortened(const std::string& line) {
  if (line.size() <= kLongestDrawnLine) return line;
  const auto start_of_character = [&](size_t place) {
    while ((line[place] & 0xC0) == 0x80) --place;
    return place;
  };
  return line.substr(0, start_of_character(kLongestDrawnLine / 2)) + "..." +
         line.substr(start_of_character(line.size() - kLongestDrawnLine / 2));
}

// The quoted label that shows these lines as they are, whatever bytes they hold.
std::string dot_label(const std::vector<std::string>& lines) {
  std::string label;
  for (const std::string& line : lines) {
    if (!label.empty()) label += "\\n";
    for (const char letter : shortened(printable(line))) {
      if (letter == '"' || letter == '\\') label += '\\';
      label += letter;
      if (letter == '&') label += "amp;";
    }
  }
  return '"' + label + '"';
}

// The operators that do most of the arithmetic say best what the stages are for.
std::vector<std::string> stage_lines(const ActorGroup& group) {
  std::map<std::string, std::pair<double, int64_t>> operators;  // arithmetic, and count
  double flops = 0;
  size_t stages = 0;
  size_t nodes = 0;
  for (const Json* actor : group) {
    if ((*actor)["kind"] != "kernel") continue;
    for (const auto& [name, count] : (*actor)["operators"].items()) {
      auto& [cost, calls] = operators[name.substr(name.rfind('.') + 1)];  // less its domain
      cost += (*actor)["operator_flops"][name].get<double>();
      calls += count.get<int64_t>();
    }
    flops += (*actor)["flops"].get<double>();
    nodes += (*actor)["nodes"].size();
    ++stages;
  }
  std::vector<std::string> lines = {
      group.size() == 1
          ? fmt::format("#{}: {}", (*group[0])["id"].get<int>(), quantity(flops, "FLOP"))
          : fmt::format("{} stage{}: {}", stages, stages == 1 ? "" : "s", quantity(flops, "FLOP"))};
  std::multimap<double, std::string, std::greater<>> costliest_first;
  for (const auto& [name, use] : operators)
    costliest_first.emplace(use.first,
                            use.second == 1 ? name : fmt::format("{} x{}", name, use.second));
  for (const auto& [cost, line] : costliest_first)
    if (lines.size() <= kMostDrawnOperators) lines.push_back(line);
  if (operators.size() > kMostDrawnOperators) lines.push_back(fmt::format("... {} nodes", nodes));
  return lines;
}

std::string shape_attributes(const ActorGroup& group) {
  const Json& first = *group[0];
  const std::string kind = first["kind"];
  const std::string title = fmt::format("#{} {}", first["id"].get<int>(), kind);
  if (group.size() > 1 || kind == "kernel")
    return fmt::format(R"(fillcolor="#dbeafe", color="#3b82f6", label={})",
                       dot_label(stage_lines(group)));
  if (kind == "switch")
    return fmt::format(
        R"(shape=hexagon, style=filled, margin=0, fillcolor="#fde68a", color="#d97706", label={})",
        dot_label({title, fmt::format("{} {}", first["call"]["operator"].get<std::string>(),
                                      first["call"]["node"].get<std::string>())}));
  return fmt::format("{}, label={}",
                     kind == "gate" ? R"(fillcolor="#fef9e7", color="#d97706")"
                                    : R"(fillcolor="#d1fae5", color="#059669")",
                     dot_label({title}));
}

class PlanDrawing {
 public:
  explicit PlanDrawing(const Json& plan) : plan_(plan), replica_(plan["replicas"][0]) {
    for (const Detail detail : {Detail::kActors, Detail::kFunctions, Detail::kWorkers}) {
      const size_t shapes = group_actors(detail);
      find_edges();
      if (shapes <= kMostShapes && edges_.size() <= kMostEdges) break;
    }
  }

  std::string draw() && {
    const size_t replicas = plan_["replicas"].size();
    dot_ = fmt::format(R"(digraph plan {{
  graph [label="{}predicted: {}", labelloc=t]
  graph [rankdir=LR, newrank=true, nodesep=0.25, ranksep=0.2, fontname=Helvetica, fontsize=12]
  node [shape=box, style="filled,rounded", margin="0.08,0.05", width=0.3, height=0.3]
  node [fontname=Helvetica, fontsize=11]
  edge [fontname=Helvetica, fontsize=10, color="#6b7280", fontcolor="#374151", arrowsize=0.7]
)",
                       replicas > 1 ? fmt::format("the first of {} replicas; ", replicas) : "",
                       speed_text(plan_));
    const std::vector<int> members = replica_["workers"];
    for (const int worker : members) draw_lane(worker);
    dot_ += fmt::format("  {{rank=source; w{}}}\n", fmt::join(members, "; w"));
    for (const auto& [ends, edge] : edges_) draw_edge(ends, edge);
    for (const auto& [from, to] : decisions_)
      dot_ += fmt::format("  {} -> {} [style=dashed, color=\"#d97706\"]\n", from, to);
    return dot_ + "}\n";
  }

 private:
  using Ends = std::tuple<std::string, std::string, std::string>;  // from, to, and the branch
  struct Edge {
    double bytes = 0;
    bool crosses = false;    // from one process to another
    bool goes_back = false;  // to an earlier actor, as a loop does
    // A value goes to a worker once, however many of its actors read it.
    std::map<std::pair<int, std::string>, int> first_readers;
  };

  // Returns how many shapes that makes.
  size_t group_actors(Detail detail) {
    detail_ = detail;
    shapes_.clear();
    size_t count = 0;
    for (const int worker : replica_["workers"]) {
      std::map<std::string, int> first_actors;  // of each group
      for (const Json& actor : plan_["workers"][worker]["actors"]) {
        if (actor["kind"] == "done") continue;
        int leader = actor["id"];
        if (detail == Detail::kWorkers)
          leader = first_actors.try_emplace("", leader).first->second;
        else if (detail == Detail::kFunctions && actor["kind"] == "kernel")
          leader = first_actors.try_emplace(actor["function"], leader).first->second;
        const std::string& shape = shape_of_[actor["id"]] = fmt::format("a{}", leader);
        shapes_[worker][shape].push_back(&actor);
      }
      count += shapes_[worker].size();
    }
    return count;
  }

  void find_edges() {
    edges_.clear();
    decisions_.clear();
    add_edges(kLauncherId, kLauncherId, replica_["inputs"]);
    for (const auto& [worker, shapes] : shapes_)
      for (const auto& [name, group] : shapes)
        for (const Json* actor : group) add_edges_of(*actor, worker);
  }

  void add_edges_of(const Json& actor, int worker) {
    // What a call returns is drawn from the exits that send it, not from its switch.
    if (actor["kind"] != "switch")
      return add_edges(actor["id"], worker, actor.value("returns", actor["arrows"]));
    if (detail_ == Detail::kWorkers) return;
    // A tail call also tells its function's finisher, which is not drawn.
    for (const int gate : actor["gates"])
      if (shape_of_.contains(gate))
        decisions_.emplace(shape_of_.at(actor["id"]), shape_of_.at(gate));
  }

  // Each lane has its own ends for the launcher, which spares the longest arrows.
  void add_edges(int sender, int worker, const Json& arrows) {
    for (const Json& arrow : arrows) {
      const int reader = arrow["actor"];
      const std::string from =
          sender == kLauncherId ? launcher_end("inputs", arrow["worker"]) : shape_of_.at(sender);
      const std::string to =
          reader == kLauncherId ? launcher_end("outputs", worker) : shape_of_.at(reader);
      if (from == to && (sender != reader || detail_ == Detail::kWorkers)) continue;
      const bool names_branch = detail_ != Detail::kWorkers && arrow["branch"] != "always";
      const std::string branch = names_branch ? arrow["branch"].get<std::string>() : "";
      Edge& edge = edges_[{from, to, branch}];
      edge.crosses = arrow["worker"] != worker;
      edge.goes_back = !branch.empty() && reader < sender;
      const std::pair<int, std::string> value(sender, arrow["value"]);
      if (edge.first_readers.try_emplace(value, reader).first->second == reader)
        edge.bytes += arrow["bytes"].get<double>();
    }
  }

  std::string launcher_end(const std::string& side, int worker) {
    launcher_ends_[worker].insert(side);
    return fmt::format("{}{}", side, worker);
  }

  void draw_lane(int id) {
    const Json& worker = plan_["workers"][id];
    dot_ += fmt::format(
        R"(  subgraph cluster_{0} {{
    graph [label="", style="filled,rounded", color="#d1d5db", fillcolor="#f9fafb"]
    w{0} [color="#374151", fillcolor="#374151", fontcolor=white, label={1}]
)",
        id,
        dot_label({worker_title(plan_, id), quantity(worker["weight_bytes"], "B") + " of weights",
                   "busy for " + quantity(worker["busy_seconds"], "s")}));
    for (const std::string& side : launcher_ends_[id])
      dot_ += fmt::format("    {0}{1} [shape=plaintext, style=solid, label={0}]\n", side, id);
    for (const auto& [name, group] : shapes_[id])
      dot_ += fmt::format("    {} [{}, tooltip={}]\n", name, shape_attributes(group),
                          dot_label({(*group[0])["function"].get<std::string>()}));
    if (launcher_ends_[id].contains("inputs"))
      dot_ += fmt::format("    w{0} -> inputs{0} [style=invis]\n", id);
    dot_ += "  }\n";
  }

  void draw_edge(const Ends& ends, const Edge& edge) {
    const auto& [from, to, branch] = ends;
    // From one point for a byte to three for a gigabyte.
    const double width = 1 + std::log10(std::clamp(edge.bytes, 1.0, 1e9)) * 2 / 9;
    const std::string look =
        edge.crosses
            ? fmt::format(R"(color="{0}", fontcolor="{0}", penwidth={1:.1f})", "#b91c1c", width)
            : "weight=4";  // which keeps it straight
    // Left to itself, Graphviz breaks a cycle anywhere, and may put a gate before its stage.
    dot_ += edge.goes_back ? fmt::format("  {} -> {} [dir=back, ", to, from)
                           : fmt::format("  {} -> {} [", from, to);
    dot_ += fmt::format("label={}, {}]\n", dot_label({branch, quantity(edge.bytes, "B")}), look);
  }

  const Json& plan_;
  const Json& replica_;
  Detail detail_;
  std::map<int, std::map<std::string, ActorGroup>> shapes_;  // by worker and name
  std::map<int, std::string> shape_of_;                      // each actor
  std::map<int, std::set<std::string>> launcher_ends_;       // by worker
  std::map<Ends, Edge> edges_;
  std::set<std::pair<std::string, std::string>> decisions_;
  std::string dot_;
};

}  // namespace

std::string plan_dot(const Json& plan) {
  return PlanDrawing(plan).draw();
}

}  // namespace troupe::core
