#include "placement/sharding/divisions.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "graph/call_graph.hpp"
#include "placement/sharding/weight_slicer.hpp"

namespace troupe::core {
namespace {

// Each pass takes a division through one more call. Any pass gives a right answer.
constexpr int kMostPasses = 32;

class DisjointSets {
 public:
  explicit DisjointSets(size_t count = 0) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int32_t size() const { return static_cast<int32_t>(parents_.size()); }
  int32_t add() { return parents_.emplace_back(size()); }
  int32_t root(int32_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void unite(int32_t a, int32_t b) {
    const int32_t joined = root(b);
    parents_[root(a)] = joined;
  }

 private:
  std::vector<int32_t> parents_;
};

// Where a division enters a function.
struct Origin {
  enum class Kind { kProduct, kParameter, kResult };

  Kind kind;
  FunctionId function;  // for a result, the root of those that return alike
  int32_t index;        // of the variable or result

  friend auto operator<=>(const Origin&, const Origin&) = default;
};

class DivisionFinder {
 public:
  DivisionFinder(const Program& program, int32_t workers, double least_table_bytes)
      : program_(program),
        workers_(workers),
        least_table_bytes_(least_table_bytes),
        return_alike_(program.functions.size()) {
    const CallGraph call_graph(program);
    for (FunctionId id = 0; id < std::ssize(program.functions); ++id) {
      for (const Node& node : program.functions[id].nodes) {
        for (const Arm& arm : node.arms) {
          return_alike_.unite(arm.function, node.arms[0].function);
          if (node.call == CallKind::kClosure) keep_signature_.insert(arm.function);
        }
      }
      if (call_graph.has_tail_call(id))
        return_alike_.unite(id, program.functions[id].nodes.back().arms[0].function);
    }
    for (FunctionId id = 0; id < std::ssize(program.functions); ++id)
      returners_[return_alike_.root(id)].push_back(id);
  }

  Divisions find() && {
    for (int pass = 0; pass < kMostPasses; ++pass) {
      begin_pass();
      for (id_ = 0; id_ < std::ssize(program_.functions); ++id_) visit_function();
      if (!learn()) break;
    }
    number_families();
    for (id_ = 0; id_ < std::ssize(program_.functions); ++id_) copy_undivided_caches();
    return std::move(found_);
  }

 private:
  const Function& function() const { return program_.functions[id_]; }
  FunctionDivisions& own() { return found_.functions[id_]; }

  FamilyId add_family(const std::vector<int64_t>& extents) {
    int64_t& units = found_.units.emplace_back();
    for (const int64_t extent : extents) units = std::gcd(units, extent);
    return families_.add();
  }

  void begin_pass() {
    found_ = {};
    families_ = DisjointSets();
    origins_.clear();
    wishes_.clear();
    needed_whole_.clear();
    weight_families_.clear();
    for (const Function& each : program_.functions)
      found_.functions.push_back({std::vector<Division>(each.variables.size()),
                                  std::vector<Division>(each.results.size()),
                                  std::vector<std::optional<DividedNode>>(each.nodes.size())});
    for (const auto& [origin, axis] : granted_) {
      if (barred_.contains(origin)) continue;
      const Division division = {Along{axis}, add_family({extent_at(origin, axis).value_or(1)})};
      origins_.emplace_back(origin, division.family);
      FunctionDivisions& entered = found_.functions[origin.function];
      (origin.kind == Origin::Kind::kResult ? entered.results : entered.variables)[origin.index] =
          division;
    }
    for (FunctionId id = 0; id < std::ssize(program_.functions); ++id)
      found_.functions[id].results = found_.functions[return_alike_.root(id)].results;
  }

  // None if the parameter or result cannot be divided on that axis.
  std::optional<int64_t> extent_at(const Origin& origin, Axis axis) {
    if (origin.kind == Origin::Kind::kParameter)
      return keep_signature_.contains(origin.function)
                 ? std::nullopt
                 : extent_of(program_.functions[origin.function].fact(origin.index), axis);
    std::set<std::optional<int64_t>> extents;
    for (const FunctionId id : returners_.at(origin.function)) {
      if (keep_signature_.contains(id)) return std::nullopt;
      const Function& returner = program_.functions[id];
      extents.insert(extent_of(returner.fact(returner.results[origin.index]), axis));
    }
    return extents.size() == 1 ? *extents.begin() : std::nullopt;
  }

  // The division that a variable offers its readers.
  Division offered(VariableId variable) {
    if (variable == kOmitted || !own().variables[variable].is_along_axis() ||
        barred_.contains({Origin::Kind::kProduct, id_, variable}))
      return {};
    return own().variables[variable];
  }

  void visit_function() {
    for (size_t position = 0; position < function().nodes.size(); ++position) {
      const Node& node = function().nodes[position];
      if (node.is_call())
        visit_call(node);
      else
        own().nodes[position] = visit_kernel(node);
    }
    for (int32_t i = 0; i < std::ssize(function().results); ++i)
      hand_over(function().results[i], {Origin::Kind::kResult, return_alike_.root(id_), i},
                own().results[i]);
  }

  void visit_call(const Node& call) {
    for (const Arm& arm : call.arms) {
      const FunctionDivisions& callee = found_.functions[arm.function];
      for (int32_t i = 0; i < std::ssize(arm.arguments); ++i)
        hand_over(call.inputs[arm.arguments[i]],
                  {Origin::Kind::kParameter, arm.function, arm.capture_count + i},
                  callee.variables[arm.capture_count + i]);
      for (size_t i = 0; i < call.outputs.size(); ++i)
        own().variables[call.outputs[i]] = callee.results[i];
    }
  }

  void hand_over(VariableId variable, const Origin& place, Division taken) {
    if (taken.is_along_axis())
      read_divided(variable, taken);
    else if (offered(variable).is_along_axis())
      wishes_.emplace_back(place, offered(variable));
  }

  void read_divided(VariableId variable, Division wanted) {
    if (variable == kOmitted) return;
    if (offered(variable).split == wanted.split)
      return families_.unite(offered(variable).family, wanted.family);
    read_whole(variable);
    if (variable < function().parameter_count)
      wishes_.emplace_back(Origin{Origin::Kind::kParameter, id_, variable}, wanted);
  }

  void read_whole(VariableId variable) {
    if (offered(variable).is_along_axis())
      needed_whole_.emplace_back(id_, offered(variable).family);
  }

  std::optional<Way> way_that_follows(const Node& node) {
    const auto is_offered = [&](VariableId id) { return offered(id).is_along_axis(); };
    if (std::ranges::none_of(node.inputs, is_offered)) return std::nullopt;
    const std::vector<Way> ways = ways_to_follow(function(), node);
    for (size_t i = 0; i < node.inputs.size(); ++i)
      for (const Way& way : ways)
        if (is_offered(node.inputs[i]) && way.inputs[i] == offered(node.inputs[i]).split)
          return way;
    return std::nullopt;
  }

  std::optional<DividedNode> visit_kernel(const Node& node) {
    std::optional<Way> way = way_that_follows(node);
    const bool starts = !way;
    if (starts) way = way_to_start(function(), node, workers_, least_table_bytes_);
    const FamilyId family = way ? add_family(way->extents) : -1;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const VariableId input = node.inputs[i];
      const Division wanted = {way ? way->inputs[i] : Whole(), family};
      if (function().is_constant(input) && is_sliced(wanted.split))
        cut_alike(*function().variables[input].weight, wanted);
      else if (wanted.is_along_axis())
        read_divided(input, wanted);
      else if (offered(input).is_along_axis() &&
               !reads_only_other_sizes(function(), node, i, offered(input).axis()))
        read_whole(input);
    }
    if (!way) return std::nullopt;
    for (size_t i = 0; i < node.outputs.size(); ++i)
      own().variables[node.outputs[i]] = {way->outputs[i], family};
    if (starts && axis_of(way->outputs[0]))
      origins_.emplace_back(Origin{Origin::Kind::kProduct, id_, node.outputs[0]}, family);
    return DividedNode{std::move(*way), family};
  }

  // So that a worker holds one slice of a matrix that several kernels read.
  void cut_alike(const Weight& weight, Division division) {
    if (division.is_along_axis() && weight.shape.rank() < 2) return;
    const auto first =
        weight_families_.try_emplace({identity_of(weight), division.split}, division.family).first;
    families_.unite(first->second, division.family);
  }

  // Whether another pass would differ. A family fails only by what its products' own function
  // needs: putting a KV cache together once, after its loop, is no reason to keep it whole.
  bool learn() {
    std::set<std::pair<FunctionId, FamilyId>> gathered;
    for (const auto& [id, family] : needed_whole_) gathered.emplace(id, families_.root(family));
    std::set<FamilyId> failed;
    for (const auto& [origin, family] : origins_)
      if (origin.kind == Origin::Kind::kProduct &&
          gathered.contains({origin.function, families_.root(family)}))
        failed.insert(families_.root(family));

    bool changed = false;
    for (const auto& [origin, family] : origins_)
      if (failed.contains(families_.root(family))) changed |= barred_.insert(origin).second;
    for (const auto& [origin, division] : wishes_)
      if (!failed.contains(families_.root(division.family)) && extent_at(origin, division.axis()))
        changed |= granted_.try_emplace(origin, division.axis()).second;
    return changed;
  }

  // A KV cache with one head cannot be divided. Each worker then grows its own, so that none is
  // sent.
  void copy_undivided_caches() {
    const auto is_divided = [](const auto& node) { return node.has_value(); };
    if (keep_signature_.contains(id_) || std::ranges::none_of(own().nodes, is_divided)) return;
    for (const Node& node : function().nodes) {
      if (!node.operation.is_own("Append") || node.inputs[0] >= function().parameter_count ||
          node.inputs[0] == kOmitted)
        continue;
      Division& cache = own().variables[node.inputs[0]];
      if (!cache.is_along_axis()) cache.split = PerPiece::kCopy;
    }
  }

  void number_families() {
    std::map<FamilyId, FamilyId> numbers;
    std::vector<int64_t> united;
    for (FamilyId id = 0; id < families_.size(); ++id) {
      const auto [number, is_new] = numbers.try_emplace(families_.root(id), united.size());
      if (is_new) united.emplace_back();
      int64_t& units = united[number->second];
      units = std::gcd(units, found_.units[id]);
    }
    found_.units = std::move(united);
    const auto renumber = [&](FamilyId& id) {
      if (id >= 0) id = numbers.at(families_.root(id));
    };
    for (FunctionDivisions& each : found_.functions) {
      for (Division& division : each.variables) renumber(division.family);
      for (Division& division : each.results) renumber(division.family);
      for (std::optional<DividedNode>& node : each.nodes)
        if (node) renumber(node->family);
    }
  }

  const Program& program_;
  int32_t workers_;
  double least_table_bytes_;
  DisjointSets return_alike_;  // the arms of one call, and a function and its tail call's arms
  std::map<FunctionId, std::vector<FunctionId>> returners_;  // the members of each of those sets
  std::set<FunctionId> keep_signature_ = {Program::kEntry};

  // What the passes learn. Both only grow, so the passes come to an end.
  std::map<Origin, Axis> granted_;
  std::set<Origin> barred_;

  // Of one pass.
  Divisions found_;
  DisjointSets families_;
  FunctionId id_ = 0;
  std::vector<std::pair<Origin, FamilyId>> origins_;
  std::vector<std::pair<Origin, Division>> wishes_;
  std::vector<std::pair<FunctionId, FamilyId>> needed_whole_;
  std::map<std::pair<std::string, Split>, FamilyId> weight_families_;
};

}  // namespace

Divisions find_divisions(const Program& program, int32_t workers, double least_table_bytes) {
  return DivisionFinder(program, workers, least_table_bytes).find();
}

}  // namespace troupe::core
