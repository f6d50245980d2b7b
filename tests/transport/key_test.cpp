#include "transport/key.hpp"

#include <array>
#include <filesystem>

#include <gmock/gmock.h>
#include <unistd.h>

#include "base/error.hpp"
#include "tests/support/files.hpp"
#include "tests/transport/station.hpp"

namespace troupe::core {
namespace {

using testing::HasSubstr;

TEST(Key, ReadsItsTextHoweverAnEditorSavedIt) {
  const std::string text = Key::generate().text();
  EXPECT_NE(Key::generate().text(), text);
  for (const std::string& form :
       {text, text + "\n", text + "\r\n", "\xEF\xBB\xBF" + text, "\n \t" + text + " \n\n"})
    EXPECT_EQ(Key::parse(form).text(), text);
}

TEST(Key, RefusesOtherTextWithoutQuotingIt) {
  const std::string digits(64, 'a');
  const std::pair<std::string, const char*> cases[] = {
      {"", "not a key"},
      {digits, "not a key"},
      {"troupe-key-2:" + digits, "another format"},
      {"troupe-key-1:" + digits.substr(2), "damaged"},
      {"troupe-key-1:" + digits + "aa", "damaged"},
      {"troupe-key-1:" + digits.substr(2) + "zz", "damaged"},
  };
  for (const auto& [text, want] : cases)
    EXPECT_THAT(refusal_of([&text = text] { Key::parse(text); }),
                testing::AllOf(HasSubstr(want), testing::Not(HasSubstr("aaaa"))));
}

TEST(Key, IsSavedForItsOwnerOnlyAndNeverOverwritten) {
  namespace fs = std::filesystem;
  const ScratchFolder scratch;
  const fs::path path = scratch.path() / "cluster.key";
  const Key key = Key::generate();
  key.save(path);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT(refusal_of([&] { Key::generate().save(path); }), HasSubstr("File exists"));
  EXPECT_EQ(Key::load(path).text(), key.text());
  fs::remove(path);
  EXPECT_THAT(refusal_of([&] { Key::load(path); }), HasSubstr(path.string() + ": No such file"));
  EXPECT_THAT(refusal_of([&] { Key::load("/dev/zero"); }), HasSubstr("not a key"));
}

TEST(Key, TakesOneLineOfStandardInputAndLeavesTheRest) {
  const std::string text = Key::generate().text();
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  dprintf(ends[1], "%s\r\n!", text.c_str());
  const int input = dup(STDIN_FILENO);
  dup2(ends[0], STDIN_FILENO);
  EXPECT_EQ(Key::load("-").text(), text);
  dup2(input, STDIN_FILENO);
  close(ends[1]);
  char rest = 0;
  EXPECT_EQ(read(ends[0], &rest, 1), 1);
  EXPECT_EQ(rest, '!');
  close(ends[0]);
  close(input);
}

}  // namespace
}  // namespace troupe::core
