#include "base/child_process.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>

#include "tests/support/files.hpp"

namespace troupe::core {
namespace {

constexpr ChildProcess::Options kCaptured = {ChildProcess::Streams::kCaptured};

TEST(ChildProcess, OutlivesTheThreadThatStartedIt) {
  std::optional<ChildProcess> child;
  std::thread([&] { child.emplace(Words{"cat"}, kCaptured); }).join();
  child->write("still here\n");
  EXPECT_EQ(child->read_line(), "still here");
  EXPECT_EQ(child->finish(), 0);
}

TEST(ChildProcess, PassesAStopOnAsItsEndingSignal) {
  std::stop_source stop;
  stop.request_stop();
  ChildProcess child({"cat"}, {ChildProcess::Streams::kCaptured, SIGKILL});
  EXPECT_EQ(child.wait(stop.get_token()), ChildProcess::kSignalled + SIGKILL);
}

TEST(ChildProcess, InheritsOnlyTheDescriptorThatItIsGiven) {
  const Descriptor given = ChildProcess::to_inherit(Descriptor(open("/", O_RDONLY | O_CLOEXEC)));
  const Words has_it = {"test", "-d", fmt::format("/proc/self/fd/{}", given.get())};
  EXPECT_EQ(ChildProcess(has_it, {.streams = kCaptured.streams, .inherited = given.get()}).wait({}),
            0);
  EXPECT_EQ(ChildProcess(has_it, kCaptured).wait({}), 1);
}

TEST(ChildProcess, NamesAProgramThatCannotRun) {
  EXPECT_THAT([] { ChildProcess({"/no/program"}, kCaptured).finish(); },
              testing::ThrowsMessage<Error>("cannot run /no/program: No such file or directory"));
}

TEST(OutputOf, IsOnlyTheStandardOutputOfACommandThatSucceeds) {
  EXPECT_EQ(output_of({"sh", "-c", "echo a; echo >&2; printf b"}), (Words{"a", "b"}));
  EXPECT_EQ(output_of({"sh", "-c", "echo a; exit 1"}), std::nullopt);
  EXPECT_EQ(output_of({"/no/program"}), std::nullopt);
}

}  // namespace
}  // namespace troupe::core
