#include "base/fingerprint.hpp"

#include <set>
#include <vector>

#include <gtest/gtest.h>

namespace troupe::core {
namespace {

TEST(Fingerprint, DependsOnEveryByteAndOnTheSeed) {
  const Fingerprinter::Seed seed = Fingerprinter::random_seed();
  const Fingerprinter fingerprinter(seed);
  std::vector<std::byte> bytes(3000);
  EXPECT_EQ(Fingerprinter(seed).of(bytes), fingerprinter.of(bytes));

  std::set<std::string> seen = {to_string(fingerprinter.of(bytes)),
                                to_string(Fingerprinter({}).of(bytes))};
  for (std::byte& byte : bytes) {
    byte = std::byte{1};
    seen.insert(to_string(fingerprinter.of(bytes)));
    byte = {};
  }
  EXPECT_EQ(seen.size(), bytes.size() + 2);
}

}  // namespace
}  // namespace troupe::core
