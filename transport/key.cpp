#include "transport/key.hpp"

#include <cerrno>
#include <cstdio>
#include <span>
#include <system_error>

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/strings.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kKeyFamily = "troupe-key-";
constexpr std::string_view kKeyPrefix = "troupe-key-1:";
constexpr size_t kKeyDigits = 2 * sizeof(Key::Bytes);
constexpr size_t kLongestKeyFile = 4096;

// A byte at a time, so that what follows the line is left for others.
std::string read_key_text(int descriptor, bool one_line) {
  std::string text;
  for (char letter = 0; text.size() < kLongestKeyFile; text += letter) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, &letter, 1));
    if (count < 0) throw std::system_error(errno, std::generic_category());
    if (count == 0 || (one_line && letter == '\n')) break;
  }
  return text;
}

using SealedKey = std::array<uint8_t, crypto_box_SEALBYTES + sizeof(Key::Bytes)>;

std::string hex_of(std::span<const uint8_t> bytes) {
  std::string digits(2 * bytes.size(), '0');
  sodium_bin2hex(digits.data(), digits.size() + 1, bytes.data(), bytes.size());
  return digits;
}

// Whether the digits fill the bytes exactly.
bool read_hex(std::string_view digits, std::span<uint8_t> bytes) {
  return digits.size() == 2 * bytes.size() &&
         sodium_hex2bin(bytes.data(), bytes.size(), digits.data(), digits.size(), nullptr, nullptr,
                        nullptr) == 0;
}

void start_sodium() {
  if (sodium_init() < 0) throw ClusterError("cannot start libsodium");
}

}  // namespace

Key Key::generate() {
  start_sodium();
  Key key;
  randombytes_buf(key.secret_.data(), key.secret_.size());
  return key;
}

Key Key::parse(std::string_view text) {
  text = trimmed(without_byte_order_mark(text));
  if (!text.starts_with(kKeyFamily))
    throw InputError("this is not a key; `troupe keygen FILE` makes one");
  if (!text.starts_with(kKeyPrefix))
    throw InputError("this key has another format than version 1, which this program reads");
  text.remove_prefix(kKeyPrefix.size());
  Key key;
  if (!read_hex(text, key.secret_))
    throw InputError("this key is damaged: exactly {} hexadecimal digits must follow \"{}\"",
                     kKeyDigits, kKeyPrefix);
  return key;
}

Key Key::load(const std::filesystem::path& path) {
  try {
    if (path == "-") return parse(read_key_text(STDIN_FILENO, true));
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) throw std::system_error(errno, std::generic_category());
    return parse(read_key_text(file.get(), false));
  } catch (const std::runtime_error& error) {
    throw InputError("cannot read a key from {}: {}",
                     path == "-" ? "standard input" : path.string(), error.what());
  }
}

Key Key::request(FunctionRef<void(const std::string&)> ask) {
  start_sodium();
  Bytes public_key{};
  Bytes secret_key{};
  crypto_box_keypair(public_key.data(), secret_key.data());
  ask(hex_of(public_key));
  SealedKey sealed{};
  Key key;
  const std::string line = read_key_text(STDIN_FILENO, true);
  if (!read_hex(trimmed(without_byte_order_mark(line)), sealed) ||
      crypto_box_seal_open(key.secret_.data(), sealed.data(), sealed.size(), public_key.data(),
                           secret_key.data()) != 0)
    throw InputError("the key that was asked for did not come on standard input");
  return key;
}

std::string Key::sealed_for(std::string_view word) const {
  start_sodium();
  Bytes public_key{};
  SealedKey sealed{};
  if (!read_hex(word, public_key) ||
      crypto_box_seal(sealed.data(), secret_.data(), secret_.size(), public_key.data()) != 0)
    throw InputError("its request for the key is damaged");
  return hex_of(sealed);
}

void Key::save(const std::filesystem::path& path) const {
  const auto failure = [&](int code) {
    return InputError("cannot write a key to {}: {}", path.string(),
                      std::generic_category().message(code));
  };
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) throw failure(errno);
  const bool written = dprintf(file, "%s\n", text().c_str()) > 0;
  if (close(file) == 0 && written) return;
  const int code = errno;
  unlink(path.c_str());
  throw failure(code);
}

std::string Key::text() const {
  return std::string(kKeyPrefix) + hex_of(secret_);
}

Key::Bytes Key::for_links() const {
  // Earlier protocols derived their keys with lower numbers.
  constexpr uint64_t kPurpose = 2;
  start_sodium();
  Bytes derived{};
  crypto_kdf_derive_from_key(derived.data(), derived.size(), kPurpose, "troupe-1", secret_.data());
  return derived;
}

}  // namespace troupe::core
