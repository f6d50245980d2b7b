#include "generation/exported/lower_to_step.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/analyse.hpp"
#include "analysis/independent_rows.hpp"
#include "generation/exported/decoder_call.hpp"
#include "generation/exported/keep_rows.hpp"
#include "generation/exported/position_probes.hpp"

namespace troupe::core {
namespace {

// The same decoder, which takes the tokens and then the caches, and gives the logits and then the
// caches. It makes its other inputs itself, so analysis sees what they hold.
std::pair<Program, Decoder> with_caches_as_only_inputs(Program model, const Decoder& decoder) {
  const Facts facts = decoder.input_facts(model, Dim::symbol(kPastSize), Dim::symbol(kStepSize));
  Program program{
      {}, {{"input_ids", {kInt64, Dims{1, Dim::symbol(kStepSize)}}}}, {{"logits", Fact::any()}}};
  Decoder plain = {.roles = {Decoder::Role::kTokens}, .caches = decoder.caches};
  for (size_t i = 0; i < facts.size(); ++i) {
    if (decoder.roles[i] != Decoder::Role::kPast) continue;
    plain.caches[plain.roles.size() - 1].present = plain.roles.size();
    plain.roles.push_back(Decoder::Role::kPast);
    program.inputs.push_back({model.inputs[i].name, facts[i]});
    program.outputs.push_back({model.inputs[i].name + "#next", Fact::any()});
  }

  const DecoderCall call(std::move(model), decoder, DecoderCall::Logits::kOfAllTokens, program);
  FunctionBuilder entry(program, Program::kEntry, "a decoder's step");
  Operands parameters;
  for (const Port& port : program.inputs) parameters.push_back(entry.define(port.name));
  const Operands outputs =
      call.add_to(entry, parameters[0], {parameters.begin() + 1, parameters.end()}, true);
  Operands results = {outputs[decoder.logits]};
  for (const Decoder::Cache& cache : decoder.caches) results.push_back(outputs[cache.present]);
  entry.finish(parameters, results);
  return {std::move(program), std::move(plain)};
}

// Writes what the logits need of an analysed decoder into a step.
class StepWriter {
 public:
  StepWriter(const Program& analysed, const Decoder& decoder, int64_t context)
      : old_(analysed.functions[Program::kEntry]),
        editor_(old_),
        probes_(analysed, decoder, context),
        operands_(old_.variables.size()) {}

  StepDecoder write() && {
    operands_[0] = apply({"tokens"}, {"Unsqueeze"}, {step_.input(kStepTokens), list({0})});
    for (const Node* node : needed_nodes()) add(*node);
    return std::move(step_).finish(operand(old_.results[0]));
  }

 private:
  // What a variable is made of in the step, where that is not its own node's inputs.
  struct Positions {
    int64_t offset;
  };
  struct TableRows {
    VariableId table;
    int64_t axis;
    VariableId indices;  // kOmitted for the positions
  };
  using Replacement = std::variant<Positions, TableRows, CachedAttention>;

  // Backwards, so that arithmetic on lengths is replaced as a whole where it ends.
  std::vector<const Node*> needed_nodes() {
    std::vector<bool> is_needed(old_.variables.size());
    is_needed[old_.results[0]] = true;
    std::vector<const Node*> nodes;
    for (const Node& node : std::views::reverse(old_.nodes)) {
      if (std::ranges::none_of(node.outputs, [&](VariableId id) { return is_needed[id]; }))
        continue;
      if (node.is_call()) throw ModelError("{} chooses or repeats what to run", node);
      nodes.push_back(&node);
      for (const VariableId id : inputs_in_step(node)) {
        if (id > 0 && id < old_.parameter_count) refuse_reader_of_cache(node, id);
        if (id != kOmitted) is_needed[id] = true;
      }
    }
    std::ranges::reverse(nodes);
    return nodes;
  }

  [[noreturn]] void refuse_reader_of_cache(const Node& node, VariableId cache) const {
    if (is(&node, "troupe.Sizes") || is(&node, "Shape"))
      throw ModelError("{} uses the sequence's length for more than positions and masks", node);
    throw ModelError("{} uses \"{}\" for something other than attention of a known form", node,
                     old_.variables[cache].name);
  }

  std::vector<VariableId> inputs_in_step(const Node& node) {
    if (const std::optional<CachedAttention> attention = CachedAttention::of(editor_, node)) {
      replacements_.emplace(&node, *attention);
      return {attention->query.tensor, attention->key.tensor, attention->value.tensor,
              attention->bias};
    }
    const Fact& output = old_.fact(node.outputs[0]);
    if (node.outputs.size() == 1 && (output.type == kInt64 || output.type == kInt32) &&
        same(output.shape.element_count(), Dim::symbol(kStepSize)) &&
        probes_.follows_from_lengths(node.outputs[0])) {
      if (const std::optional<int64_t> offset = probes_.offset_from_positions(node.outputs[0])) {
        replacements_.emplace(&node, Positions{*offset});
        return {};
      }
    }
    if (const std::optional<TableRows> rows = as_table_rows(node)) {
      replacements_.emplace(&node, *rows);
      return {rows->table, rows->indices};
    }
    return node.inputs;
  }

  // Older exports slice a table: to the new tokens, or to all tokens before they look those up.
  std::optional<TableRows> as_table_rows(const Node& node) const {
    const Dim past = Dim::symbol(kPastSize);
    if (!is(&node, "Gather")) return as_slice_from(&node, past);
    std::optional<TableRows> rows = as_slice_from(editor_.producer(node.inputs[0]), 0);
    if (!rows || !probes_.follows_from_lengths(node.inputs[1]) ||
        probes_.offset_from_positions(node.inputs[1]) != 0 ||
        rows->axis !=
            normalize_axis(node.operation.integer("axis", 0), old_.fact(rows->table).shape.rank()))
      return std::nullopt;
    rows->indices = node.inputs[1];
    return rows;
  }

  std::optional<TableRows> as_slice_from(const Node* node, const Dim& first) const {
    enum : size_t { kTable, kStarts, kEnds, kAxes, kSteps };
    if (!is(node, "Slice") || !old_.is_constant(node->inputs[kTable])) return std::nullopt;
    const auto holds = [&](size_t input, const Dim& size) {
      return old_.fact(input_of(*node, input)).elements() == Dims{size};
    };
    const VariableId axes = input_of(*node, kAxes);
    const std::optional<double> axis = axes == kOmitted ? 0 : editor_.scalar(axes);
    if (!axis || !holds(kStarts, first) ||
        !holds(kEnds, Dim::symbol(kPastSize) + Dim::symbol(kStepSize)) ||
        (input_of(*node, kSteps) != kOmitted && !holds(kSteps, 1)))
      return std::nullopt;
    const VariableId table = node->inputs[kTable];
    return TableRows{table, normalize_axis(*axis, old_.fact(table).shape.rank()), kOmitted};
  }

  void add(const Node& node) {
    if (const auto found = replacements_.find(&node); found != replacements_.end()) {
      operands_[node.outputs[0]] =
          std::visit([&](const auto& other) { return replace(node, other); }, found->second);
      return;
    }
    Origin origin = {node.name, node.operation};
    for (const VariableId id : node.outputs) origin.outputs.push_back(old_.variables[id].name);
    Operands inputs;
    for (const VariableId id : node.inputs) inputs.push_back(operand(id));
    const Operands outputs = step_.function().add_node(std::move(origin), std::move(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) operands_[node.outputs[i]] = outputs[i];
  }

  Operand replace(const Node& node, const Positions& positions) {
    const Fact& wanted = old_.fact(node.outputs[0]);
    std::vector<int64_t> shape;
    for (const Dim& size : wanted.shape.dims()) shape.push_back(size.is_constant() ? 1 : -1);
    const Operand moved = apply({node.name}, {"Add"},
                                {step_.input(kStepPositions), integer_operand(positions.offset)});
    return apply({node.name}, Operation::cast_to(wanted.type),
                 {apply({node.name}, {"Reshape"}, {moved, list(shape)})});
  }

  Operand replace(const Node& node, const TableRows& rows) {
    return apply({node.name}, {"Gather", {{"axis", rows.axis}}},
                 {operand(rows.table),
                  rows.indices == kOmitted ? step_.input(kStepPositions) : operand(rows.indices)});
  }

  Operand replace(const Node& node, const CachedAttention& attention) {
    for (const auto& [past, present] : {attention.keys, attention.values})
      if (past < 1 || past >= old_.parameter_count || old_.results[past] != present)
        throw ModelError("the KV cache of {} is not its past followed by the new tokens", node);
    const std::optional<int64_t> window = probes_.window_of(attention);
    if (!window) throw ModelError("the mask of {} is neither causal nor a sliding window", node);

    Operation paged = Operation::own("PagedAttention",
                                     {{"scale", attention.scale}, {"softcap", attention.softcap}});
    const auto by_head = [&](const CachedAttention::Heads& heads, const char* order) {
      if (heads.order.empty()) return split_heads(node, heads, attention.bias);
      if (heads.order.back() != 3)
        return apply({node.name}, {"Transpose", {{"perm", heads.order}}}, {operand(heads.tensor)});
      paged.attributes[order] = heads.order;
      return operand(heads.tensor);
    };
    const Operands inputs = {by_head(attention.query, "query_perm"),
                             by_head(attention.key, "key_perm"),
                             by_head(attention.value, "value_perm")};
    const Operand result =
        step_.apply_with_state({node.name}, paged, {.window = *window}, inputs)[0];
    if (!attention.out_order.empty())
      return apply({node.name}, {"Transpose", {{"perm", attention.out_order}}}, {result});
    return apply({node.name}, {"Reshape"}, {result, list({1, 0, width_of(node.outputs[0])})});
  }

  Operand split_heads(const Node& node, const CachedAttention::Heads& heads, VariableId bias) {
    const int64_t width = width_of(heads.tensor);
    Operand joined = operand(heads.tensor);
    if (bias != kOmitted) {
      const Operand own =
          apply({node.name}, {"Slice"},
                {operand(bias), list({heads.bias_offset}), list({heads.bias_offset + width})});
      joined = apply({node.name}, {"Add"}, {joined, own});
    }
    return apply({node.name}, {"Reshape"},
                 {joined, list({1, 0, heads.count, width / heads.count})});
  }

  int64_t width_of(VariableId id) const { return old_.fact(id).shape[-1].constant(); }

  Operand operand(VariableId id) {
    if (id == kOmitted) return nullptr;
    const Variable& variable = old_.variables[id];
    if (!operands_[id] && !variable.weight)
      throw ModelError("\"{}\" is used outside attention", variable.name);
    if (!operands_[id]) operands_[id] = constant_operand(variable.name, variable.weight);
    return operands_[id];
  }

  static Operand list(const std::vector<int64_t>& integers) {
    return tensor_operand(Tensor::list(integers));
  }

  Operand apply(const Origin& origin, Operation operation, Operands inputs) {
    return step_.function().apply(origin, std::move(operation), std::move(inputs));
  }

  const Function& old_;
  const Editor editor_;
  PositionProbes probes_;
  StepBuilder step_;
  std::map<const Node*, Replacement> replacements_;
  Operands operands_;
};

bool has_narrow_matrices(const Function& step) {
  double narrow_less_wide = 0;
  for (const Node& node : step.nodes)
    if (is(&node, "troupe.Linear") || is(&node, "troupe.LinearGroup"))
      narrow_less_wide += step.fact(node.inputs[1]).type == kFloat32 ? -1 : 1;
  return narrow_less_wide > 0;
}

}  // namespace

StepDecoder lower_to_step(Program model, const Decoder& decoder, int64_t context) {
  if (decoder.needs_whole_prompt) throw ModelError("it takes only one token after a past");
  const auto [program, plain] = with_caches_as_only_inputs(std::move(model), decoder);
  const Analysis analysis = analyse(program);
  if (!analysis.shares_symbols) throw ModelError("its sizes do not fit several new tokens");

  StepDecoder step = StepWriter(analysis.program, plain, context).write();
  step.program = analyse(step.program).program;
  Function& entry = step.program.functions[Program::kEntry];
  if (const Node* node = first_node_mixing_rows(entry, {kRowsSymbol}))
    throw ModelError("{} is not known to treat each token alone", *node);
  const Fact logits = entry.fact(entry.results[0]);
  if (!row_axis(logits, {kRowsSymbol}) || !logits.shape[-1].is_constant() ||
      !same(logits.shape.element_count(), Dim::symbol(kRowsSymbol) * logits.shape[-1]))
    throw ModelError("it gives logits of {}, not a row for each token", logits.shape);

  step.vocabulary = logits.shape[-1].constant();
  step.has_narrow_weights = has_narrow_matrices(entry);
  entry = with_kept_rows_only(std::move(entry));
  return step;
}

}  // namespace troupe::core
