// NameSize(x) is x. It gives analysis a name for the size of one axis, and so promises that all
// sizes of that name are equal within one trip of a loop, which analysis does not find by itself.

#include "compute/ops/generation/name_size.hpp"

#include "compute/op_table.hpp"

namespace troupe::core {
namespace {

class NameSize final : public ViewOp {
 public:
  explicit NameSize(const Operation& operation)
      : axis_(operation.integer("axis")), named_(operation) {}

  Facts infer(InputFacts in) const override {
    if (!in[0].shape.has_rank()) return {{in[0].type}};
    Dims dims = in[0].shape.dims();
    Dim& size = dims[normalize_axis(axis_, std::ssize(dims))];
    if (!size.is_constant())
      size = Dim::symbol(named_.name);
    else if (size.constant() < named_.least || size.constant() > NamedSize::kMost)
      throw LimitError("{} is {}, but must be from {} to {}", named_.name, size, named_.least,
                       NamedSize::kMost);
    return {{in[0].type, dims}};
  }

 private:
  int64_t axis_;
  NamedSize named_;
};

}  // namespace

void add_name_size_ops(OpTable& table) {
  table.add<NameSize>("troupe.NameSize", {.traits = kView});
}

}  // namespace troupe::core
