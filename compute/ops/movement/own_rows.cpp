// OwnRows(indices) prepares a look-up in some rows of a table that is divided among workers. It
// gives each index as counted from the first of those rows, and whether it is one of them at all.

#include "base/numbers.hpp"
#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

class OwnRows final : public Op {
 public:
  explicit OwnRows(const Operation& operation)
      : first_(operation.integer("first")),
        count_(operation.integer("count")),
        rows_(operation.integer("rows")) {
    if (first_ < 0 || count_ < 1 || rows_ < count_ || first_ > rows_ - count_ ||
        operation.output_count != 2)
      throw ModelError("its attributes do not describe some of {} rows", rows_);
  }

  Facts infer(InputFacts in) const override {
    if (in[0].type != kInt64 && in[0].type != kInt32)
      throw ModelError("the indices are {}, not int32 or int64", in[0].type);
    if (!in[0].shape.has_rank()) return {{kInt64}, {kBool}};
    Dims for_each_row = in[0].shape.dims();
    for_each_row.emplace_back(1);
    return {{kInt64, in[0].shape}, {kBool, for_each_row}};
  }

  void run(Inputs in, Outputs out) const override {
    for (int64_t i = 0; i < in[0].size(); ++i) {
      const int64_t index = integer_at(in[0], i);
      if (index < -rows_ || index >= rows_)
        throw InputError("index {} is out of range for an axis of size {}", index, rows_);
      const int64_t own = (index < 0 ? index + rows_ : index) - first_;
      const bool is_own = own >= 0 && own < count_;
      out[0].mutable_data<int64_t>()[i] = is_own ? own : 0;
      out[1].mutable_data<bool>()[i] = is_own;
    }
  }

 private:
  int64_t first_;
  int64_t count_;
  int64_t rows_;
};

}  // namespace

void add_own_rows_ops(OpTable& table) {
  table.add<OwnRows>("troupe.OwnRows", {});
}

}  // namespace troupe::core
