#include "server/http/allowed_hosts.hpp"

#include <arpa/inet.h>

#include "base/strings.hpp"
#include "server/http/http_head.hpp"

namespace troupe::server {
namespace {

// An IPv6 address is in brackets, and may name its interface.
bool is_ip_address(const std::string& host) {
  in6_addr address{};
  if (!host.starts_with('[')) return inet_pton(AF_INET, host.c_str(), &address) == 1;
  return inet_pton(AF_INET6, host.substr(1, host.find_first_of("%]") - 1).c_str(), &address) == 1;
}

}  // namespace

std::optional<std::string> host_name_in(std::string_view authority) {
  const bool is_bracketed = authority.starts_with('[');
  const size_t end =
      is_bracketed ? authority.find(']') + 1 : std::min(authority.find(':'), authority.size());
  std::string host = core::ascii_lower_case(authority.substr(0, end));
  const std::string_view port = authority.substr(end);
  if (host.ends_with('.')) host.pop_back();
  const bool is_name =
      host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string::npos;
  if (host.empty() || !(is_bracketed ? is_ip_address(host) : is_name)) return std::nullopt;
  if (!port.empty() && (port.front() != ':' || !header_number(port.substr(1)))) return std::nullopt;
  return host;
}

AllowedHosts::AllowedHosts(const std::vector<std::string>& names)
    : names_{"localhost", "127.0.0.1", "[::1]"} {
  for (const std::string& given : names)
    if (const auto name = host_name_in(given)) names_.insert(*name);
}

// A browser always sends a Host, and an address there cannot have been pointed at us by a stranger.
void AllowedHosts::check(const HttpRequest& request) const {
  const std::optional<std::string> host = request.header("Host");
  const std::string name = host_name_in(host.value_or("localhost")).value_or("");
  if (!names_.contains(name) && !is_ip_address(name))
    throw Refusal(Status::kForbidden, "the Host \"{}\" is not allowed; see --allow-host",
                  host.value_or(""));
  const std::optional<std::string> origin = request.header("Origin");
  if (origin && !admits_origin(*origin, host.value_or("")))
    throw Refusal(Status::kForbidden, "the Origin \"{}\" is not allowed; see --allow-host",
                  *origin);
}

// Anyone may serve a page from an address, so that is no reason to trust an origin.
bool AllowedHosts::admits_origin(std::string_view origin, std::string_view host) const {
  constexpr std::string_view kAfterScheme = "://";
  const size_t scheme_end = origin.find(kAfterScheme);
  if (scheme_end == std::string_view::npos) return false;
  const std::string_view authority = origin.substr(scheme_end + kAfterScheme.size());
  const std::optional<std::string> name = host_name_in(authority);
  return name && (authority == host || names_.contains(*name));
}

}  // namespace troupe::server
