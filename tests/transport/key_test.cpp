#include "transport/key.hpp"

#include <array>
#include <filesystem>

#include <gmock/gmock.h>
#include <unistd.h>
#include <zmq_addon.hpp>

#include "base/error.hpp"
#include "tests/support/files.hpp"
#include "tests/transport/station.hpp"
#include "transport/parts.hpp"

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

TEST(KeyedBus, CarriesFramesOfEverySizeBothWays) {
  const Security security{Key::generate()};
  Station worker("localhost:0", {}, security);
  Station launcher({}, {}, security);
  const PeerId peer = launcher.bus.connect(worker.bus.address());
  for (const size_t size : {size_t{0}, size_t{1}, kPieceBytes - 1, kPieceBytes, kPieceBytes + 1,
                            3 * kPieceBytes, 20 * kPieceBytes + 7}) {
    std::string text(size, 0);
    for (size_t i = 0; i < size; ++i) text[i] = static_cast<char>(i % 251);
    launcher.bus.send(peer, frames_of({text, "", text}));
    const Station::Event event = worker.next();
    EXPECT_TRUE(event.text == fmt::format("{0}||{0}", text)) << size;
    worker.bus.send(event.peer, frames_of({text}));
    EXPECT_TRUE(launcher.next().text == text) << size;
  }
}

TEST(KeyedBus, RefusesAWrongKeyOrNoneAndGoesOnServing) {
  const Security security{Key::generate()};
  Station worker(kAnyPort, {}, security);
  Station open_worker(kAnyPort);
  const auto refusal = [](const Security& own, const Station& listener) {
    return refusal_of([&] { Station({}, {}, own).bus.connect(listener.bus.address()); });
  };
  EXPECT_THAT(refusal({Key::generate()}, worker), HasSubstr("it refused this key"));
  EXPECT_THAT(refusal({}, worker), HasSubstr("it refused a connection without a key"));
  EXPECT_THAT(refusal(security, open_worker), HasSubstr("it refused this key"));

  Station launcher({}, {}, security);
  launcher.bus.send(launcher.bus.connect(worker.bus.address()), frames_of({"served"}));
  EXPECT_EQ(worker.next().text, "served");
}

TEST(KeyedBus, KnowingTheListenersPublicKeyIsNotEnough) {
  const Key key = Key::generate();
  Station worker(kAnyPort, {}, {key});
  zmq::context_t context;
  zmq::socket_t client(context, zmq::socket_type::dealer);
  const Key::Pair other = Key::generate().dialling_pair();
  client.set(zmq::sockopt::curve_serverkey, zmq::buffer(key.listening_pair().public_key));
  client.set(zmq::sockopt::curve_publickey, zmq::buffer(other.public_key));
  client.set(zmq::sockopt::curve_secretkey, zmq::buffer(other.secret_key));
  zmq_socket_monitor(client.handle(), "inproc://events",
                     ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_HANDSHAKE_SUCCEEDED);
  zmq::socket_t events(context, zmq::socket_type::pair);
  events.connect("inproc://events");
  client.connect("tcp://" + worker.bus.address());
  Parts event;
  ASSERT_TRUE(zmq::recv_multipart(events, std::back_inserter(event)));
  EXPECT_EQ(*event[0].data<uint16_t>(), ZMQ_EVENT_HANDSHAKE_FAILED_AUTH);
  zmq_socket_monitor(client.handle(), nullptr, 0);
}

TEST(KeyedBus, AWorkerThatComesBackOnItsPortIsANewPeer) {
  const Security security{Key::generate()};
  Station launcher({}, {}, security);
  std::string address = kAnyPort;
  PeerId last = 0;
  for (int life = 0; life < 3; ++life) {
    {
      Station worker(address, {}, security);
      address = worker.bus.address();
      const PeerId peer = launcher.bus.connect(address);
      EXPECT_GT(peer, std::exchange(last, peer));
      launcher.bus.send(peer, frames_of({"hello"}));
      EXPECT_EQ(worker.next().text, "hello");
    }
    EXPECT_EQ(launcher.next().peer, last);
  }
}

}  // namespace
}  // namespace troupe::core
