#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/function_ref.hpp"
#include "transport/private_network.hpp"

namespace troupe::core {

// The secret that all members of a cluster share. Failures are InputErrors, and never quote it.
class Key {
 public:
  using Bytes = std::array<uint8_t, 32>;

  static Key generate();
  static Key parse(std::string_view text);
  // The path "-" reads one line of standard input, and not a byte more.
  static Key load(const std::filesystem::path& path);
  // For a standard input that others can watch. `ask` is given a word for sealed_for(), whose
  // result must come back as one line. Only this call can open it.
  static Key request(FunctionRef<void(const std::string& word)> ask);

  // Makes a file that only its owner can read. It never overwrites one.
  void save(const std::filesystem::path& path) const;
  // One line, without its end.
  std::string text() const;
  std::string sealed_for(std::string_view word) const;

  // The pre-shared key of TLS.
  Bytes for_links() const;

 private:
  Key() = default;

  Bytes secret_{};
};

// Who may be a peer. A bus that listens needs one of these.
struct Security {
  std::optional<Key> key;
  bool insecure = false;  // anyone
  std::optional<PrivateNetwork> private_network;
  bool shares_memory = true;  // with peers on this machine
};

}  // namespace troupe::core
