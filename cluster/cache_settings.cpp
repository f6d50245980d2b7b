#include "cluster/cache_settings.hpp"

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/parse_number.hpp"

namespace troupe::core {

std::filesystem::path default_cache_folder() {
  using Path = std::filesystem::path;
  if (const auto own = environment_variable("TROUPE_CACHE")) return *own;
  if (const auto all = environment_variable("XDG_CACHE_HOME")) return Path(*all) / "troupe";
  if (const auto home = environment_variable("HOME")) return Path(*home) / ".cache/troupe";
  return {};
}

uint64_t default_cache_bytes() {
  const std::optional<std::string> text = environment_variable("TROUPE_CACHE_BYTES");
  if (!text) return kDefaultCacheBytes;
  const std::optional<uint64_t> bytes = parse_number<uint64_t>(*text);
  if (!bytes)
    throw InputError("TROUPE_CACHE_BYTES is \"{}\", which is not a number of bytes", *text);
  return *bytes;
}

}  // namespace troupe::core
