#pragma once

#include <array>
#include <map>

#include "generation/steps/scheduler.hpp"

namespace troupe::core {

// A decoder that hashes instead of multiplying, with one layer for each pool. A token depends on
// every entry that its row reads, so a page that holds the wrong thing changes it.
class ToyDecoder {
 public:
  static constexpr int64_t kVocabulary = 5;

  explicit ToyDecoder(std::vector<PoolKind> layers)
      : layers_(std::move(layers)), pages_(layers_.size()) {}

  // As a worker would: gives a token for each kept row.
  std::vector<int64_t> run(const Step& step);

  // The token after each of these, without pages.
  std::vector<int64_t> afresh(const std::vector<int64_t>& tokens, int64_t regime) const;

 private:
  using Rows = std::vector<uint64_t>;

  uint64_t& entry(size_t layer, const Step::Part& part, int64_t position);
  void attend(size_t layer, const Step::Part& part, Rows& rows);
  void recur(size_t layer, const Step::Part& part, Rows& rows);

  std::vector<PoolKind> layers_;
  std::vector<std::map<int32_t, std::array<uint64_t, 16>>> pages_;
};

}  // namespace troupe::core
