#include "formats/hub/revision.hpp"

#include <algorithm>
#include <fstream>
#include <memory>
#include <vector>

#include <fmt/format.h>
#include <openssl/evp.h>

namespace troupe::core::hub {
namespace {

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;

}  // namespace

bool is_hash(std::string_view text) {
  return (text.size() == kSha1Digits || text.size() == kSha256Digits) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool stays_in_folder(std::string_view name) {
  const std::filesystem::path path = name;
  const auto is_odd = [](const auto& part) { return part.empty() || part == "." || part == ".."; };
  return !path.empty() && path.is_relative() && name.find('\0') == std::string_view::npos &&
         std::none_of(path.begin(), path.end(), is_odd);
}

bool has_content_of(const std::filesystem::path& file, const RemoteFile& expected) {
  const bool is_in_git = expected.hash.size() == kSha1Digits;
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit(state.get(), is_in_git ? EVP_sha1() : EVP_sha256());
  if (is_in_git) {
    const std::string head = fmt::format("blob {}", expected.size) + '\0';
    EVP_DigestUpdate(state.get(), head.data(), head.size());
  }

  std::ifstream stream(file, std::ios::binary);
  std::vector<char> piece(1 << 20);
  while (stream.read(piece.data(), std::ssize(piece)).gcount() > 0)
    EVP_DigestUpdate(state.get(), piece.data(), stream.gcount());
  std::vector<unsigned char> digest(EVP_MD_CTX_get_size(state.get()));
  EVP_DigestFinal(state.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, "")) == expected.hash;
}

}  // namespace troupe::core::hub
