#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/dim.hpp"

namespace troupe::core {

// A formula in the inputs' sizes that analysis has taken to lie in [least, most].
struct SizePromise {
  Dim size;
  int64_t least;
  int64_t most;

  bool is_kept_by(const std::map<std::string, int64_t>& input_sizes) const {
    const Dim value = size.substitute([&](const std::string& symbol) {
      const auto found = input_sizes.find(symbol);
      return found == input_sizes.end() ? Dim::unknown() : Dim(found->second);
    });
    return value.is_constant() && value.constant() >= least && value.constant() <= most;
  }

  friend bool operator==(const SizePromise&, const SizePromise&) = default;
};
using SizePromises = std::vector<SizePromise>;

}  // namespace troupe::core
