#include "base/write_file.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/mapped_file.hpp"
#include "tests/support/files.hpp"

namespace troupe::core {
namespace {

namespace fs = std::filesystem;

std::string text_of(const fs::path& path) {
  return std::string(MappedFile(path).text());
}

TEST(WriteFile, LeavesTheOldFileAndNoOtherIfItFails) {
  const ScratchFolder scratch;
  const fs::path path = scratch.write("result", "old");
  const auto throws = [](std::ostream& out) {
    out << "half" << std::flush;
    throw InputError("no more");
  };
  EXPECT_THROW(write_file(path, throws), Error);
  EXPECT_THROW(write_file(path, [](std::ostream& out) { out.setstate(std::ios::badbit); }), Error);
  EXPECT_EQ(text_of(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path()), {}), 1);
}

TEST(WriteFile, KeepsLinksAndPermissions) {
  const ScratchFolder scratch;
  const fs::path target = scratch.write("folder/target", "the old text");
  const fs::perms permissions = fs::perms::owner_all | fs::perms::group_read;
  fs::permissions(target, permissions);
  for (const char* name : {"folder/target", "folder/absent"}) {
    const fs::path link = scratch.path() / fs::path(name).filename();
    fs::create_symlink(name, link);
    write_file(link, "new");
    EXPECT_TRUE(fs::is_symlink(link));
    EXPECT_EQ(text_of(scratch.path() / name), "new");
  }
  EXPECT_EQ(fs::status(target).permissions(), permissions);
}

TEST(WriteFile, WritesIntoAPipe) {
  const ScratchFolder scratch;
  const fs::path pipe = scratch.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRWXU), 0);
  const Descriptor reader(open(pipe.c_str(), O_RDONLY | O_NONBLOCK));
  write_file(pipe, "new");
  std::string text(3, ' ');
  EXPECT_EQ(read(reader.get(), text.data(), text.size()), 3);
  EXPECT_EQ(text, "new");
  EXPECT_TRUE(fs::is_fifo(pipe));
}

TEST(WriteFile, GoesOnWhereADescriptorStands) {
  const ScratchFolder scratch;
  const fs::path path = scratch.write("log", "");
  const Descriptor log(open(path.c_str(), O_WRONLY));
  ASSERT_EQ(write(log.get(), "a", 1), 1);
  write_file(fmt::format("/dev/fd/{}", log.get()), "b");
  ASSERT_EQ(write(log.get(), "c", 1), 1);
  EXPECT_EQ(text_of(path), "abc");
}

}  // namespace
}  // namespace troupe::core
