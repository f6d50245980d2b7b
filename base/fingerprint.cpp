#include "base/fingerprint.hpp"

#include <stdexcept>

#include <fmt/core.h>
#include <sodium.h>
#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h>  // Redirects the calls to the code for this CPU's vectors.
#endif

namespace troupe::core {

std::string to_string(const Fingerprint& fingerprint) {
  return fmt::format("{:016x}{:016x}", fingerprint.high, fingerprint.low);
}

Fingerprinter::Seed Fingerprinter::random_seed() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium cannot start");
  Seed seed{};
  randombytes_buf(seed.data(), seed.size());
  return seed;
}

// Even a seed that a crash has left as zeros gives the irregular secret that XXH3 needs.
Fingerprinter::Fingerprinter(const Seed& seed) {
  static_assert(sizeof seed == randombytes_SEEDBYTES && kSecretBytes >= XXH3_SECRET_SIZE_MIN);
  randombytes_buf_deterministic(secret_.data(), secret_.size(), seed.data());
}

Fingerprint Fingerprinter::of(std::span<const std::byte> bytes) const {
  const XXH128_hash_t hash =
      XXH3_128bits_withSecret(bytes.data(), bytes.size(), secret_.data(), secret_.size());
  return {hash.low64, hash.high64};
}

}  // namespace troupe::core
