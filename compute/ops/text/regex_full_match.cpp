#include <re2/re2.h>

#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

class RegexFullMatch final : public Op {
 public:
  explicit RegexFullMatch(const Operation& operation)
      : pattern_(operation.text("pattern", ""), RE2::Quiet) {
    if (!pattern_.ok()) throw ModelError("the pattern is not valid: {}", pattern_.error());
  }

  Facts infer(InputFacts in) const override {
    require_type(in[0], "X", {kString});
    return {{kBool, in[0].shape}};
  }

  void run(Inputs in, Outputs out) const override {
    bool* matches = out[0].mutable_data<bool>();
    for (const std::string& text : in[0].elements<std::string>())
      *matches++ = RE2::FullMatch(text, pattern_);
  }

 private:
  RE2 pattern_;
};

}  // namespace

void add_regex_full_match_ops(OpTable& table) {
  table.add<RegexFullMatch>("RegexFullMatch", {.since = 20});
}

}  // namespace troupe::core
