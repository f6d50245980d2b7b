#include "placement/sharding/function_sharder.hpp"

#include <algorithm>
#include <map>

#include "compute/op_table.hpp"
#include "graph/emit.hpp"
#include "placement/sharding/placed_writer.hpp"

namespace troupe::core {
namespace {

// Makes the whole values that calls and results take.
constexpr WorkerId kLeadWorker = 0;

Fact fact_of_piece(const Fact& whole, const Split& split, const Piece& piece) {
  const std::optional<Axis> axis = axis_of(split);
  if (!axis) return whole;
  return with_extent(whole, *axis, piece.count_of(extent_of(whole, *axis).value_or(0)));
}

Operation operation_of_piece(Operation operation, const Way& way, const Piece& piece) {
  for (const std::string& name : way.counts) {
    Attribute& attribute = operation.attributes.at(name);
    if (auto* count = std::get_if<int64_t>(&attribute)) *count = piece.count_of(*count);
    if (auto* counts = std::get_if<std::vector<int64_t>>(&attribute))
      for (int64_t& count : *counts) count = piece.count_of(count);
  }
  return operation;
}

bool is_for_piece(const Split& split, const Piece& piece) {
  const auto* listed = std::get_if<Listed>(&split);
  if (listed == nullptr) return true;
  const int64_t own_index = listed->index - piece.first_of(listed->count);
  return own_index >= 0 && own_index < piece.count_of(listed->count);
}

class FunctionSharder {
 public:
  FunctionSharder(const Plan& stages, FunctionId id, const Divisions& divisions,
                  const Shares& shares, int32_t workers, WeightSlicer& slicer)
      : program_(stages.program),
        old_(program_.functions[id]),
        stages_(stages.functions[id].workers),
        divisions_(divisions),
        own_(divisions.functions[id]),
        shares_(shares),
        homes_(shares.homes[id]),
        workers_(workers),
        slicer_(slicer),
        new_{old_.name},
        values_(old_.variables.size(), {.copies = std::vector(workers, kOmitted)}) {}

  ShardedFunction run() && {
    for (VariableId id = 0; id < old_.parameter_count; ++id) add_handed_over(id);
    new_.parameter_count = static_cast<int32_t>(new_.variables.size());
    for (size_t position = 0; position < old_.nodes.size(); ++position) {
      const Node& node = old_.nodes[position];
      writer_.set_scope(node.scope);
      const size_t first_added = nodes_.size();
      if (node.is_call())
        add_call(node);
      else if (own_.nodes[position])
        add_divided(node, own_.nodes[position]->way, own_.nodes[position]->family);
      else
        add_undivided(node, homes_[position]);
      move_to_team(stages_[position], first_added);
    }
    const size_t first_added = nodes_.size();
    for (size_t i = 0; i < old_.results.size(); ++i)
      hand_over(old_.results[i], own_.results[i], old_.fact(old_.results[i]), new_.results);
    if (!stages_.empty()) move_to_team(stages_.back(), first_added);

    std::vector<WorkerId> workers;
    for (PlacedNode& placed : in_rounds(std::move(nodes_), new_)) {
      new_.nodes.push_back(std::move(placed.node));
      workers.push_back(placed.worker);
    }
    return {std::move(new_), std::move(workers)};
  }

 private:
  // What stands for one of the old variables.
  struct Stand {
    std::vector<VariableId> pieces;
    std::vector<VariableId> copies;  // of the whole, for each worker; kOmitted until one is needed
    std::optional<WorkerId> home;    // if only one worker makes it
    bool follows_exchange = false;
    const Node* product = nullptr;  // if the pieces are its partial sums
  };

  // Nodes are written as if the first team were the only one.
  void move_to_team(int32_t team, size_t first_node) {
    for (PlacedNode& placed : std::span(nodes_).subspan(first_node))
      placed.worker += team * workers_;
  }

  const Pieces& pieces_of(FamilyId family) const { return shares_.pieces[family]; }
  const std::string& name_of(VariableId old_id) const { return old_.variables[old_id].name; }

  // Scales the sum of the pieces and adds to it, in the order in which the whole product would.
  VariableId finished_sum(const Node& product, std::vector<VariableId> terms, WorkerId worker) {
    const Operation& operation = product.operation;
    const Fact& result = old_.fact(product.outputs[0]);
    const auto sum = [&] {
      return writer_.add(worker, product.name, {"Sum"}, terms, fact_of_sum(result));
    };
    if (const float scale = operation.real("scale", operation.real("alpha", 1)); scale != 1)
      terms = {writer_.scaled(worker, sum(), scale)};
    const float beta = operation.real("beta", 1);
    for (const VariableId addend : std::span(product.inputs).subspan(2))
      if (addend != kOmitted && beta != 0)
        terms.push_back(
            writer_.scaled(worker, writer_.widened(worker, whole(addend, worker)), beta));
    return writer_.converted(worker, sum(), result.type);
  }

  VariableId whole(VariableId id, WorkerId worker) {
    if (id == kOmitted) return kOmitted;
    if (old_.is_constant(id)) return writer_.constant(old_.variables[id].weight, name_of(id));
    Stand& stand = values_[id];
    if (stand.copies[worker] != kOmitted) return stand.copies[worker];
    const Division division = own_.variables[id];
    if (stand.pieces.size() == 1 || division.split == Split(Whole())) return stand.pieces.front();
    if (stand.product != nullptr)
      return stand.copies[worker] = finished_sum(*stand.product, stand.pieces, worker);
    const Operation join = division.is_along_axis()
                               ? Operation{"Concat", {{"axis", division.axis()}}}
                               : Operation{"Sum"};
    return stand.copies[worker] =
               writer_.add(worker, name_of(id), join, stand.pieces, old_.fact(id));
  }

  // `sized` is a fact that knows the variable's size on the divided axis.
  VariableId part(VariableId id, Division division, size_t index, const Fact& sized) {
    const Piece& piece = pieces_of(division.family)[index];
    if (old_.is_constant(id))
      return writer_.constant(slicer_.slice(old_.variables[id].weight, division.split, piece),
                              name_of(id));
    if (own_.variables[id] == division) return values_[id].pieces[index];
    const int64_t extent = extent_of(sized, division.axis()).value_or(0);
    return writer_.add_slice(piece.worker, whole(id, piece.worker), division.axis(),
                             piece.first_of(extent), piece.count_of(extent));
  }

  // What a kernel on this worker reads as an undivided input. Where only sizes matter, that is the
  // worker's own piece, or else an empty slice of another's.
  VariableId undivided_input(const Node& node, size_t input, WorkerId worker) {
    const VariableId id = node.inputs[input];
    if (id == kOmitted) return kOmitted;
    const Division division = own_.variables[id];
    if (!division.is_along_axis() || !reads_only_other_sizes(old_, node, input, division.axis()))
      return whole(id, worker);
    const Pieces& pieces = pieces_of(division.family);
    const auto own = std::ranges::find(pieces, worker, &Piece::worker);
    if (own != pieces.end()) return values_[id].pieces[own - pieces.begin()];
    return writer_.add_slice(pieces.front().worker, values_[id].pieces.front(), division.axis(), 0,
                             0);
  }

  // The new variables for a parameter or for a call's output.
  const std::vector<VariableId>& add_handed_over(VariableId id) {
    const Division division = own_.variables[id];
    Stand& stand = values_[id];
    stand.follows_exchange = division.split != Split(Whole());
    const size_t wholes = division.split == Split(PerPiece::kCopy) ? workers_ : 1;
    for (const Piece& piece :
         division.is_along_axis() ? pieces_of(division.family) : Pieces(wholes))
      stand.pieces.push_back(
          new_.add_variable(name_of(id), fact_of_piece(old_.fact(id), division.split, piece)));
    if (division.split == Split(PerPiece::kCopy)) stand.copies = stand.pieces;
    return stand.pieces;
  }

  // Appends a value as a parameter or result takes it. `taken` is the fact of that.
  void hand_over(VariableId id, Division division, const Fact& taken,
                 std::vector<VariableId>& ids) {
    if (division.is_along_axis()) {
      for (size_t i = 0; i < pieces_of(division.family).size(); ++i)
        ids.push_back(part(id, division, i, taken));
    } else if (division.split == Split(PerPiece::kCopy)) {
      for (WorkerId worker = 0; worker < workers_; ++worker) ids.push_back(whole(id, worker));
    } else {
      ids.push_back(whole(id, kLeadWorker));
    }
  }

  void add_call(const Node& old) {
    Node call = old;
    call.inputs.clear();
    call.outputs.clear();
    if (old.has_selector()) call.inputs.push_back(whole(old.inputs[0], kLeadWorker));
    std::map<VariableId, int32_t> positions;
    for (Arm& arm : call.arms) {
      std::vector<VariableId> arguments;
      for (VariableId parameter = arm.capture_count; const int32_t position : arm.arguments) {
        hand_over(old.inputs[position], divisions_.functions[arm.function].variables[parameter],
                  program_.functions[arm.function].fact(parameter), arguments);
        ++parameter;
      }
      arm.arguments.clear();
      for (const VariableId argument : arguments) {
        const auto [position, is_new] = positions.try_emplace(argument, call.inputs.size());
        if (is_new) call.inputs.push_back(argument);
        arm.arguments.push_back(position->second);
      }
    }
    for (const VariableId id : old.outputs)
      std::ranges::copy(add_handed_over(id), std::back_inserter(call.outputs));
    nodes_.push_back({std::move(call), kLeadWorker});
  }

  bool may_repeat(const Node& node) const {
    const auto is_plain = [&](VariableId id) {
      return id == kOmitted || old_.fact(id).is_tensor();
    };
    return is_pure(node.operation) && std::ranges::all_of(node.inputs, is_plain) &&
           std::ranges::all_of(node.outputs, is_plain);
  }

  // A light kernel is written for every worker. The copies that nothing reads are dropped later.
  void add_undivided(const Node& old, std::optional<WorkerId> home) {
    bool follows_exchange = false;
    std::optional<WorkerId> home_of_input;
    for (const VariableId id : old.inputs) {
      if (id == kOmitted) continue;
      follows_exchange |= values_[id].follows_exchange;
      if (!home_of_input) home_of_input = values_[id].home;
    }
    if (!home && !may_repeat(old)) home = home_of_input.value_or(kLeadWorker);
    if (!home && !follows_exchange) home = home_of_input;

    for (WorkerId worker = 0; worker < workers_; ++worker) {
      if (home && worker != *home) continue;
      Node node = old;
      for (size_t i = 0; i < old.inputs.size(); ++i)
        node.inputs[i] = undivided_input(old, i, worker);
      for (VariableId& id : node.outputs) {
        Stand& stand = values_[id];
        id = stand.copies[worker] = new_.add_variable(name_of(id), old_.fact(id));
        stand = {{id}, std::move(stand.copies), home, follows_exchange && !home};
      }
      // An emit waits for the reader, which must not hold up the stage that steers the loop.
      nodes_.push_back({std::move(node), is_emit(old) ? workers_ - 1 : worker});
    }
  }

  // A Reshape's shape, with every size that is a constant spelt out for this piece.
  VariableId shape_of_piece(const Node& reshape, const Split& split, const Piece& piece) {
    const Dims dims = fact_of_piece(old_.fact(reshape.outputs[0]), split, piece).shape.dims();
    const auto asked = old_.fact(reshape.inputs[1]).integers();
    std::vector<int64_t> sizes = asked.value_or(std::vector<int64_t>(dims.size()));
    std::vector<bool> is_known;
    for (size_t i = 0; i < dims.size(); ++i) {
      is_known.push_back(dims[i].is_constant() && dims[i].constant() > 0);
      if (is_known[i]) sizes[i] = dims[i].constant();
    }
    const VariableId known = writer_.constant(Tensor::list(sizes));
    if (asked) return known;
    return writer_.add(
        piece.worker, reshape.name, {"Where"},
        {writer_.constant(Tensor::list(is_known)), known, whole(reshape.inputs[1], piece.worker)},
        {kInt64, Shape{std::ssize(dims)}});
  }

  VariableId input_of_piece(const Node& node, const Way& way, size_t input, FamilyId family,
                            size_t index) {
    const VariableId id = node.inputs[input];
    const Split& split = way.inputs[input];
    const Piece& piece = pieces_of(family)[index];
    if (split == Split(PerPiece::kOutputShape)) return shape_of_piece(node, way.outputs[0], piece);
    if (split == Split(Reduced::kAddedToTotal) && pieces_of(family).size() > 1) return kOmitted;
    if (!is_sliced(split)) return undivided_input(node, input, piece.worker);
    return part(id, {split, family}, index, old_.fact(id));
  }

  void add_divided(const Node& old, const Way& way, FamilyId family) {
    const Pieces& pieces = pieces_of(family);
    std::vector<PlacedNode> placed;
    for (size_t index = 0; index < pieces.size(); ++index) {
      const Piece& piece = pieces[index];
      Node node = {old.name, old.scope, operation_of_piece(old.operation, way, piece)};
      for (size_t i = 0; i < old.inputs.size(); ++i)
        if (is_for_piece(way.inputs[i], piece))
          node.inputs.push_back(input_of_piece(old, way, i, family, index));
      for (size_t i = 0; i < old.outputs.size(); ++i) {
        const VariableId id = old.outputs[i];
        node.outputs.push_back(
            new_.add_variable(name_of(id), fact_of_piece(old_.fact(id), way.outputs[i], piece)));
        values_[id].pieces.push_back(node.outputs[i]);
        values_[id].follows_exchange = true;
        if (way.outputs[i] == Split(Whole())) values_[id].copies[piece.worker] = node.outputs[i];
      }
      if (way.inputs.back() == Split(PerPiece::kOwnRows)) {
        add_look_up(std::move(node), way.extents.front(), piece);
        continue;
      }
      // A grouped product has nothing left to do to the total.
      if (way.outputs[0] == Split(Reduced::kPartialSum) && pieces.size() > 1 &&
          !old.operation.is_own("GroupedLinear")) {
        values_[old.outputs[0]].product = &old;
        make_partial_sum(node, piece.worker);
      }
      placed.push_back({std::move(node), piece.worker, index > 0});
    }
    std::ranges::move(placed, std::back_inserter(nodes_));
  }

  void make_partial_sum(Node& piece, WorkerId worker) {
    piece.inputs.resize(2);
    piece.inputs[0] = writer_.widened(worker, piece.inputs[0]);
    if (!piece.operation.is_own("Linear"))
      piece.inputs[1] = writer_.widened(worker, piece.inputs[1]);
    for (const char* factor : {"scale", "alpha", "beta"}) piece.operation.attributes.erase(factor);
    Fact& sum = new_.variables[piece.outputs[0]].fact;
    sum = fact_of_sum(sum);
  }

  // A piece of a table gives -0 for the rows that it does not hold: adding that changes no bit.
  void add_look_up(Node node, int64_t rows, const Piece& piece) {
    const Fact indices = new_.fact(node.inputs[1]).without_elements();
    const Fact found = new_.fact(node.outputs[0]);
    Dims flag_dims = found.shape.dims();
    flag_dims.back() = 1;
    const VariableId own_indices = new_.add_variable(node.name, {kInt64, indices.shape});
    const VariableId is_own = new_.add_variable(node.name, {kBool, flag_dims});
    const Operation own_rows = Operation::own(
        "OwnRows",
        {{"first", piece.first_of(rows)}, {"count", piece.count_of(rows)}, {"rows", rows}}, 2);
    nodes_.push_back(
        {{node.name, node.scope, own_rows, {node.inputs[1]}, {own_indices, is_own}}, piece.worker});
    const VariableId looked_up =
        writer_.add(piece.worker, node.name, node.operation, {node.inputs[0], own_indices}, found);
    node.operation = {"Where"};
    node.inputs = {is_own, looked_up, writer_.scalar(found.type, -0.0)};
    nodes_.push_back({std::move(node), piece.worker});
  }

  const Program& program_;
  const Function& old_;
  const std::vector<WorkerId>& stages_;  // of each old node
  const Divisions& divisions_;
  const FunctionDivisions& own_;
  const Shares& shares_;
  const std::vector<std::optional<WorkerId>>& homes_;
  int32_t workers_;
  WeightSlicer& slicer_;

  Function new_;  // without its nodes, until they are ordered
  std::vector<PlacedNode> nodes_;
  PlacedWriter writer_{new_, nodes_};
  std::vector<Stand> values_;
};

}  // namespace

ShardedFunction shard_function(const Plan& stages, FunctionId id, const Divisions& divisions,
                               const Shares& shares, int32_t workers, WeightSlicer& slicer) {
  return FunctionSharder(stages, id, divisions, shares, workers, slicer).run();
}

}  // namespace troupe::core
