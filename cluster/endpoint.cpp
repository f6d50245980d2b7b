#include "cluster/endpoint.hpp"

namespace troupe::core {
namespace {

message::Message open_frames(const Frames& frames) {
  std::vector<std::span<const std::byte>> pieces;
  pieces.reserve(frames.size());
  for (const Frame& frame : frames) pieces.push_back(frame.bytes);
  return message::decode(pieces);
}

class BusEndpoint final : public Endpoint {
 public:
  BusEndpoint(Handlers handlers, const std::optional<std::string>& listen, const Security& security)
      : bus_({[on_message = std::move(handlers.on_message)](PeerId from, const Frames& frames) {
                on_message(from, open_frames(frames));
              },
              std::move(handlers.on_lost)},
             listen, security) {}

  std::string address() const override { return bus_.address(); }
  std::vector<std::string> look_up(const std::string& name) const override {
    return bus_.look_up(name);
  }
  PeerId connect(const std::string& address, Incarnation meant) override {
    return bus_.connect(address, meant);
  }
  Incarnation incarnation_of(PeerId peer) const override { return bus_.incarnation_of(peer); }

  size_t send(PeerId to, const message::Message& message) override {
    message::Encoded encoded = message::encode(message);
    Frames frames;
    frames.reserve(encoded.pieces.size());
    for (message::Encoded::Piece& piece : encoded.pieces)
      frames.push_back({piece.bytes, std::move(piece.owner)});
    bus_.send(to, std::move(frames));
    return encoded.tensor_bytes;
  }
  void trim(PeerId peer) override { bus_.trim(peer); }

 private:
  Bus bus_;
};

}  // namespace

OpenEndpoint on_bus(std::optional<std::string> listen, Security security) {
  return [listen = std::move(listen), security = std::move(security)](Endpoint::Handlers handlers) {
    return std::make_unique<BusEndpoint>(std::move(handlers), listen, security);
  };
}

}  // namespace troupe::core
