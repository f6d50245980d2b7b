#include "server/http/bearer_token.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include <fmt/core.h>
#include <sodium.h>

#include "base/strings.hpp"

namespace troupe::server {
namespace {

constexpr size_t kLongestTokenFile = 2048;

// A token is ASCII, so Windows' encodings only add a mark in front and, for UTF-16, zeros.
std::string without_encoding(std::string text) {
  if (!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"))
    return std::string(core::without_byte_order_mark(text));
  std::erase(text, '\0');
  return text.substr(2);
}

bool may_be_in_token(char letter) {
  return letter > ' ' && letter <= '~' && letter != '"' && letter != '\'';
}

}  // namespace

BearerToken::BearerToken(std::string_view token) {
  crypto_generichash(hash_.data(), hash_.size(),
                     reinterpret_cast<const unsigned char*>(token.data()), token.size(), nullptr,
                     0);
}

// No message shows what the file holds.
BearerToken BearerToken::load(const std::filesystem::path& path) {
  const auto failure = [&](const std::string& reason) {
    return std::runtime_error(fmt::format("cannot use the token in {}: {}", path.string(), reason));
  };
  if (sodium_init() < 0) throw failure("libsodium does not start");
  std::ifstream file(path, std::ios::binary);
  std::string text(kLongestTokenFile + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad()) throw failure(std::generic_category().message(errno));
  if (text.size() > kLongestTokenFile)
    throw failure(fmt::format("the file is over {} bytes", kLongestTokenFile));

  text = without_encoding(text);
  const std::string_view token = core::trimmed(text);
  if (token.empty()) throw failure("the file is empty");
  if (!std::ranges::all_of(token, may_be_in_token))
    throw failure("the file must hold one word of ASCII, without quotes, and nothing else");
  return BearerToken(token);
}

// Hashes have one length, so not even the token's shows.
bool BearerToken::admits(std::string_view authorization) const {
  constexpr std::string_view kScheme = "bearer ";
  if (core::ascii_lower_case(authorization.substr(0, kScheme.size())) != kScheme) return false;
  const BearerToken offered(core::trimmed(authorization.substr(kScheme.size())));
  return sodium_memcmp(offered.hash_.data(), hash_.data(), hash_.size()) == 0;
}

}  // namespace troupe::server
