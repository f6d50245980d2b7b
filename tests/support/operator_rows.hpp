#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "tests/support/literals.hpp"

namespace troupe::core {

// In the notation of literals.hpp. `want` is the outputs, or the error's message.
struct OperatorRow {
  std::string_view why;
  std::string_view operation;
  std::vector<std::string_view> inputs;
  std::string_view want;
};

inline void expect_inferred(std::initializer_list<OperatorRow> rows) {
  for (const OperatorRow& row : rows)
    EXPECT_EQ(inferred(row.operation, row.inputs), row.want) << row.why;
}

inline void expect_computed(std::initializer_list<OperatorRow> rows) {
  for (const OperatorRow& row : rows)
    EXPECT_EQ(computed(row.operation, row.inputs), row.want) << row.why;
}

}  // namespace troupe::core
