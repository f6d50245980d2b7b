#include "cluster/weight_pages.hpp"

#include <fstream>

#include <gtest/gtest.h>
#include <unistd.h>

#include "tests/support/files.hpp"
#include "tests/support/literals.hpp"

namespace troupe::core {
namespace {

int64_t resident_pages_of(const MappedFile& file) {
  const size_t page = sysconf(_SC_PAGESIZE);
  std::vector<uint64_t> entries(file.bytes().size() / page);
  std::ifstream map("/proc/self/pagemap", std::ios::binary);
  map.seekg(reinterpret_cast<uintptr_t>(file.bytes().data()) / page * sizeof(uint64_t));
  EXPECT_TRUE(map.read(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(uint64_t)));
  return std::ranges::count_if(entries, [](uint64_t entry) { return entry >> 63 != 0; });
}

TEST(WeightPages, ThoseThatAReadMapsBesideItsOwnAreDroppedToo) {
  const ScratchFolder folder;
  const MappedFile file(folder.write("weights", std::string(4 << 20, 'x')));
  const std::span<const std::byte> part = file.bytes().subspan(1'234'567, 100);
  EXPECT_EQ(part[0], std::byte{'x'});
  EXPECT_GT(resident_pages_of(file), 0);
  file.drop_pages(part);
  EXPECT_EQ(resident_pages_of(file), 0);
}

TEST(WeightPages, AChunkHasThePartsBytesFromItsStart) {
  const Tensor whole = parse_value("u8[3,4]{0,1,2,3,4,5,6,7,8,9,10,11}").tensor();
  const struct {
    const char* why;
    WeightPart part;
    size_t start;
    std::string_view want;
  } cases[] = {
      {"of a whole weight", {whole}, 4, "u8[4]{4,5,6,7}"},
      {"the last is shorter", {whole}, 10, "u8[2]{10,11}"},
      {"of two columns, from inside a row", {whole, 1, 1, 2}, 1, "u8[4]{2,5,6,9}"},
      {"of one column", {whole, 1, 3, 1}, 0, "u8[3]{3,7,11}"},
  };
  for (const auto& c : cases) EXPECT_EQ(show(chunk_of(c.part, c.start, 4)), c.want) << c.why;
}

}  // namespace
}  // namespace troupe::core
