// Joining and splitting strings.

#include <algorithm>

#include "compute/kernels/strided.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

class StringConcat final : public Op {
 public:
  Facts infer(InputFacts in) const override {
    require_type(in[0], "X", {kString});
    require_type(in[1], "Y", {kString});
    return {{kString, broadcast(in[0].shape, in[1].shape)}};
  }

  void run(Inputs in, Outputs out) const override {
    const Tensor heads = expanded(in[0], out[0].shape());
    const Tensor tails = expanded(in[1], out[0].shape());
    size_t bytes = 0;
    for (int64_t i = 0; i < heads.size(); ++i)
      bytes += heads.data<std::string>()[i].size() + tails.data<std::string>()[i].size();
    // A loop can double a string at every step, so the limit is asked before the system is.
    const MemoryCharge charge(bytes);
    std::ranges::transform(heads.elements<std::string>(), tails.elements<std::string>(),
                           out[0].mutable_data<std::string>(), std::plus());
  }
};

class StringSplit final : public Op {
 public:
  explicit StringSplit(const Operation& operation)
      : delimiter_(operation.text("delimiter", "")),
        most_splits_(operation.integer("maxsplit", -1)) {}

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    require_type(x, "X", {kString});
    if (!x.shape.has_rank()) return {{kString}, {kInt64}};
    Dims dims = x.shape.dims();
    dims.push_back(Dim::unknown());
    return {{kString, dims}, {kInt64, x.shape}};
  }

  void run(Inputs in, Outputs out) const override {
    std::vector<Pieces> rows;
    int64_t longest = 0;
    for (const std::string& text : in[0].elements<std::string>()) {
      rows.push_back(delimiter_.empty() ? words(text) : fields(text));
      longest = std::max<int64_t>(longest, std::ssize(rows.back()));
    }
    Shape shape = in[0].shape();
    shape.push_back(longest);
    Tensor pieces(kString, shape);
    Tensor counts(kInt64, in[0].shape());
    for (size_t i = 0; i < rows.size(); ++i) {
      std::ranges::copy(rows[i], pieces.mutable_data<std::string>() + i * longest);
      counts.mutable_data<int64_t>()[i] = std::ssize(rows[i]);
    }
    out.value(0) = std::move(pieces);
    if (out.size() > 1) out.value(1) = std::move(counts);
  }

 private:
  using Pieces = std::vector<std::string_view>;

  bool may_split(const Pieces& so_far) const { return std::ssize(so_far) != most_splits_; }

  Pieces words(std::string_view text) const {
    constexpr std::string_view kBlanks = " \t\n\v\f\r";
    Pieces pieces;
    text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
    while (!text.empty()) {
      text.remove_prefix(text.find_first_not_of(kBlanks));
      pieces.push_back(may_split(pieces) ? text.substr(0, text.find_first_of(kBlanks)) : text);
      text.remove_prefix(pieces.back().size());
    }
    return pieces;
  }

  Pieces fields(std::string_view text) const {
    Pieces pieces;
    while (may_split(pieces)) {
      const size_t end = text.find(delimiter_);
      if (end == std::string_view::npos) break;
      pieces.push_back(text.substr(0, end));
      text.remove_prefix(end + delimiter_.size());
    }
    pieces.push_back(text);
    return pieces;
  }

  std::string delimiter_;
  int64_t most_splits_;  // negative for no limit
};

}  // namespace

void add_strings_ops(OpTable& table) {
  table.add<StringConcat>("StringConcat", {.since = 20, .inputs = {2, 2}});
  table.add<StringSplit>(
      "StringSplit",
      {.since = 20, .traits = kMakesOutputs, .note = "White space is that of ASCII."});
}

}  // namespace troupe::core
