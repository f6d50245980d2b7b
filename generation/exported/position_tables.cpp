#include "generation/exported/position_tables.hpp"

#include <algorithm>
#include <ranges>

#include "base/numbers.hpp"

namespace troupe::core {
namespace {

using Id = PositionGraph::Id;

// A reading of a table along one axis.
struct TableRead {
  enum class Meaning { kRows, kSliceStart, kSliceEnd };

  Id positions;
  int64_t axis = 0;
  Meaning meaning = Meaning::kRows;
  std::optional<size_t> element;  // if only this one of the positions is for the axis
  // These two are filled in for each table that it may come to.
  Id arm = PositionGraph::kAlways;
  int64_t rows = 0;

  bool overruns_at(int64_t position, int64_t length) const {
    // An end that no sequence reaches means "to the end".
    constexpr int64_t kOpenEnd = 4 * PositionGraph::kLongestProbe;
    if (meaning == Meaning::kRows) return position >= rows;
    if (meaning == Meaning::kSliceEnd) return position > rows && position < kOpenEnd;
    // ALiBi takes a row for each token from the end of its table.
    return length > rows && (position == -length || position == rows - length);
  }

  bool overruns(const Tensor& values, int64_t length) const {
    for (int64_t i = 0; i < values.size(); ++i)
      if (std::cmp_equal(element.value_or(i), i) && overruns_at(integer_at(values, i), length))
        return true;
    return false;
  }
};

class TableReads {
 public:
  explicit TableReads(const PositionGraph& graph) : graph_(graph) {
    for (const PositionGraph::Term& term : graph.terms())
      if (term.kind == PositionGraph::Kind::kKernel && term.index == 0) add_reads_of(term);
  }

  bool fit(int64_t length) const {
    if (reads_.empty()) return true;
    std::vector<Id> wanted;
    for (const TableRead& read : reads_) {
      wanted.push_back(read.positions);
      wanted.push_back(read.arm == PositionGraph::kAlways ? read.positions : read.arm);
    }
    const std::vector<Tensor> values = graph_.evaluate(wanted, length);
    for (size_t i = 0; i < reads_.size(); ++i)
      if (values[2 * i] && values[2 * i + 1] && reads_[i].overruns(values[2 * i], length))
        return false;
    return true;
  }

 private:
  void add_reads_of(const PositionGraph::Term& term) {
    const auto input = [&](size_t index) -> std::optional<Id> {
      if (index >= term.inputs.size() || graph_[term.inputs[index]].fact.is_none()) return {};
      return term.inputs[index];
    };
    const auto add_read = [&](size_t table, size_t positions, TableRead read = {}) {
      if (!input(table) || !input(positions)) return;
      read.positions = term.inputs[positions];
      read.arm = term.guard;
      if (graph_[read.positions].source == PositionGraph::Source::kLengths)
        add(term.inputs[table], read);
    };
    const Operation& operation = term.operation;
    const std::string type = to_string(operation);
    if (type == "Gather" || type == "GatherElements")
      add_read(0, 1, {.axis = operation.integer("axis", 0)});
    if (type == "com.microsoft.GatherBlockQuantized")
      add_read(0, 1, {.axis = operation.integer("gather_axis", 0)});
    if (type == "RotaryEmbedding") add_read(1, 3);
    if (type == "com.microsoft.RotaryEmbedding") add_read(2, 1);
    if (type == "com.microsoft.GroupQueryAttention" && operation.flag("do_rotary")) {
      enum : size_t { kTotal = 6, kCosines, kSines, kPositions };
      add_read(kCosines, kPositions);
      if (!input(kPositions))
        add_read(kCosines, kTotal, {.meaning = TableRead::Meaning::kSliceEnd});
    }
    if (type == "Slice") {
      enum : size_t { kStarts = 1, kEnds, kAxes };
      const std::vector<int64_t> axes =
          input(kAxes) ? graph_[term.inputs[kAxes]].fact.integers().value_or(std::vector<int64_t>())
                       : std::vector<int64_t>{0};
      for (size_t i = 0; i < axes.size(); ++i) {
        add_read(0, kStarts,
                 {.axis = axes[i], .meaning = TableRead::Meaning::kSliceStart, .element = i});
        add_read(0, kEnds,
                 {.axis = axes[i], .meaning = TableRead::Meaning::kSliceEnd, .element = i});
      }
    }
  }

  // An If may choose between tables of different lengths.
  void add(Id table, TableRead read) {
    const auto keeps_rows = [](const Operation& op) { return op.is("Cast") || op.is("Identity"); };
    while (keeps_rows(graph_[table].operation)) table = graph_[table].inputs[0];
    const PositionGraph::Term& term = graph_[table];
    if (term.kind != PositionGraph::Kind::kChoice) return add_if_fixed(term, read);
    for (size_t i = 0; i < term.inputs.size(); i += 2) {
      read.arm = term.inputs[i];
      add_if_fixed(graph_[term.inputs[i + 1]], read);
    }
  }

  // A single row is broadcast rather than looked up.
  void add_if_fixed(const PositionGraph::Term& table, TableRead read) {
    const SymbolicShape& shape = table.fact.shape;
    if (table.source == PositionGraph::Source::kTokens || !shape.has_rank() ||
        !shape[read.axis].is_constant() || shape[read.axis].is(1))
      return;
    read.rows = shape[read.axis].constant();
    reads_.push_back(read);
  }

  const PositionGraph& graph_;
  std::vector<TableRead> reads_;
};

}  // namespace

int64_t longest_in_position_tables(const PositionGraph& graph, int64_t most) {
  const TableReads reads(graph);
  // What does not fit even one token is no table of positions.
  if (reads.fit(most) || !reads.fit(1)) return most;
  const auto fits = [&](int32_t length) { return reads.fit(length); };
  return *std::ranges::partition_point(std::views::iota(1, static_cast<int32_t>(most)), fits) - 1;
}

}  // namespace troupe::core
