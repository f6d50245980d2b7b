#include "transport/shared_memory.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>

#include "tests/transport/relay.hpp"
#include "tests/transport/station.hpp"

namespace troupe::core {
namespace {

using testing::HasSubstr;

std::string patterned(size_t size, size_t start) {
  std::string text(size, 0);
  for (size_t i = 0; i < size; ++i) text[i] = static_cast<char>((start + i) % 251);
  return text;
}

// That pass over the wire for 20 frames of a megabyte, once a first has made the way.
size_t bytes_on_the_wire(const Security& at_worker, const Security& at_launcher) {
  Station worker(kAnyPort, {}, at_worker);
  Relay relay(worker.bus.address());
  Station launcher({}, {}, at_launcher);
  const PeerId peer = launcher.bus.connect(relay.address());
  const auto recorded = [&] {
    size_t bytes = 0;
    for (const std::string& recording : relay.recordings()) bytes += recording.size();
    return bytes;
  };
  size_t before = 0;
  for (size_t round = 0; round <= 20; ++round) {
    const std::string text = patterned((1 << 20) + round, round);
    launcher.bus.send(peer, frames_of({"head", text, ""}));
    const Station::Event event = worker.next();
    EXPECT_TRUE(event.text == "head|" + text + "|");
    worker.bus.send(event.peer, frames_of({"next"}));
    launcher.next();
    if (round == 0) before = recorded();
  }
  return recorded() - before;
}

TEST(SharedMemory, TakesLargeFramesOffTheWireIfBothEndsWill) {
  for (const Security& security : {Security{.insecure = true}, Security{Key::generate()}}) {
    EXPECT_LT(bytes_on_the_wire(security, security), 100'000);
    Security unwilling = security;
    unwilling.shares_memory = false;
    EXPECT_GT(bytes_on_the_wire(unwilling, security), 20 << 20);
  }
}

TEST(SharedMemory, AMessageTooLargeForItArrivesWhole) {
  Station worker(kAnyPort);
  Station launcher;
  const PeerId peer = launcher.bus.connect(worker.bus.address());
  const std::vector<std::string> texts = {patterned(20 << 20, 1), patterned(20 << 20, 2),
                                          patterned(1 << 20, 3)};
  for (int round = 0; round < 2; ++round) {
    launcher.bus.send(peer, frames_of(texts));
    const Station::Event event = worker.next();
    EXPECT_TRUE(event.text == texts[0] + "|" + texts[1] + "|" + texts[2]);
    worker.bus.send(event.peer, frames_of({"next"}));
    launcher.next();
  }
}

TEST(SharedMemory, AFrameKeepsItsSlotsForAsLongAsItIsHeld) {
  const std::shared_ptr<SharedMemory> writer = SharedMemory::create();
  const std::shared_ptr<SharedMemory> reader = SharedMemory::open(writer->invitation());
  const std::vector<std::byte> bytes(10 << 20, std::byte{7});
  Frames held;
  while (const auto place = writer->put(bytes)) held.push_back(reader->take(*place));
  ASSERT_EQ(held.size(), 3);
  const std::byte* middle = held[1].bytes.data();
  held.erase(held.begin() + 1);
  EXPECT_EQ(reader->take(writer->put(bytes).value()).bytes.data(), middle);
  EXPECT_THAT(refusal_of([&] { reader->take({UINT32_MAX, 1}); }), HasSubstr("outside"));
  EXPECT_THAT(refusal_of([&] { reader->take({0, UINT32_MAX}); }), HasSubstr("outside"));
}

// test_sharding.py checks that the pages go back: this runs under qemu too, which ignores madvise.
TEST(SharedMemory, TrimmingSparesTheFramesThatAreHeld) {
  const std::shared_ptr<SharedMemory> writer = SharedMemory::create();
  const std::shared_ptr<SharedMemory> reader = SharedMemory::open(writer->invitation());
  const std::vector<std::byte> bytes(2 << 20, std::byte{7});
  Frame freed = reader->take(writer->put(bytes).value());
  const Frame held = reader->take(writer->put(bytes).value());
  freed = {};
  writer->trim();
  EXPECT_TRUE(std::ranges::equal(held.bytes, bytes));
  EXPECT_TRUE(std::ranges::equal(reader->take(writer->put(bytes).value()).bytes, bytes));
}

TEST(SharedMemory, AnInvitationOpensNothingElse) {
  const std::shared_ptr<SharedMemory> memory = SharedMemory::create();
  const auto [process, descriptor, name] = memory->invitation();
  const Descriptor other(open("/dev/null", O_RDWR | O_CLOEXEC));
  EXPECT_EQ(SharedMemory::open({process, descriptor, name + 1}), nullptr);
  EXPECT_EQ(SharedMemory::open({process, other.get(), name}), nullptr);
  EXPECT_EQ(SharedMemory::open({-1, descriptor, name}), nullptr);
}

}  // namespace
}  // namespace troupe::core
