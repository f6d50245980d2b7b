#include "base/mapped_file.hpp"

#include <algorithm>
#include <csignal>

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "tests/support/files.hpp"

namespace troupe::core {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr size_t kBytes = 1 << 20;

TEST(MappedFile, NamesAFileThatIsCutShortWhileItIsRead) {
  const ScratchFolder scratch;
  const fs::path path = scratch.write("x.npy", std::string(kBytes, 'x'));
  const fs::file_time_type time = fs::last_write_time(path);
  const MappedFile file(path);
  const auto read = [&] {
    fs::resize_file(path, 10);
    std::string text(file.text());
    EXPECT_EQ(std::ranges::count(text, 'x'), 10);
    fs::resize_file(path, kBytes);
    fs::last_write_time(path, time);
    return text;
  };
  EXPECT_THAT(outcome_of([&] { return file.read_unchanged(read); }),
              HasSubstr("x.npy changed while it was being read"));
}

TEST(MappedFile, IsNotWrittenByARenameOverIt) {
  const ScratchFolder scratch;
  const MappedFile file(scratch.write("a", "old"));
  fs::rename(scratch.write("b", "newer"), file.path());
  EXPECT_EQ(file.read_unchanged([&] { return file.text(); }), "old");
}

TEST(MappedFile, LeavesOtherBusErrorsFatal) {
  const ScratchFolder scratch;
  const MappedFile ours(scratch.write("ours", "x"));
  const Descriptor empty(open(scratch.write("theirs", "").c_str(), O_RDONLY));
  void* theirs = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, empty.get(), 0);
  EXPECT_DEATH(std::ignore = +*static_cast<volatile char*>(theirs), "");
  EXPECT_DEATH(raise(SIGBUS), "");
  munmap(theirs, 1);
}

}  // namespace
}  // namespace troupe::core
