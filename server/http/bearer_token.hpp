#pragma once

#include <array>
#include <filesystem>
#include <string_view>

namespace troupe::server {

class BearerToken {
 public:
  // A file that holds the token and nothing else but white space.
  static BearerToken load(const std::filesystem::path& path);

  // Takes an Authorization header, in a time that says nothing of the token.
  bool admits(std::string_view authorization) const;

 private:
  explicit BearerToken(std::string_view token);

  std::array<unsigned char, 32> hash_{};
};

}  // namespace troupe::server
