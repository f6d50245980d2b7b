#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace troupe::core {

struct Fingerprint {
  uint64_t low = 0;
  uint64_t high = 0;

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
};

// 32 hexadecimal digits.
std::string to_string(const Fingerprint& fingerprint);

// Tells bytes apart as fast as memory delivers them, by XXH3-128. Whoever knows that hash's secret
// can write weights that pass for another model's, so the secret is random and stays on its
// machine. Machines agree on a ContentHash instead.
class Fingerprinter {
 public:
  using Seed = std::array<uint8_t, 32>;

  // A weight's fingerprint is that of its chunks' fingerprints, so that chunks can be read in
  // parallel, and checked one at a time.
  static constexpr size_t kChunkBytes = 256 << 10;

  static Seed random_seed();

  explicit Fingerprinter(const Seed& seed);

  Fingerprint of(std::span<const std::byte> bytes) const;
  Fingerprint join(std::span<const Fingerprint> chunks) const { return of(std::as_bytes(chunks)); }

  friend bool operator==(const Fingerprinter&, const Fingerprinter&) = default;

 private:
  static constexpr size_t kSecretBytes = 192;

  std::array<uint8_t, kSecretBytes> secret_{};
};

}  // namespace troupe::core
