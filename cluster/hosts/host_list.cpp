#include "cluster/hosts/host_list.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/host_name.hpp"
#include "base/parse_number.hpp"
#include "cluster/hosts/start_command.hpp"

namespace troupe::core {

HostAndPort HostAndPort::parse(std::string_view text) {
  HostAndPort place;
  std::string_view host = text;
  const size_t colon = text.rfind(':');
  if (colon != std::string::npos && (colon == text.find(':') || text[colon - 1] == ']')) {
    place.port = parse_number<uint16_t>(text.substr(colon + 1));
    if (!place.port)
      throw InputError("\"{}\" does not end in a port from 0 to {}", text, kLastPort);
    host = text.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  place.host = host;
  check_host_name(place.host);
  return place;
}

std::string to_string(const HostAndPort& place) {
  const bool is_ipv6 = place.host.find(':') != std::string::npos;
  const std::string host = is_ipv6 ? fmt::format("[{}]", place.host) : place.host;
  return place.port ? fmt::format("{}:{}", host, *place.port) : host;
}

std::vector<std::string> addresses_after(const std::string& address, int count) {
  std::vector<std::string> addresses;
  for (int step = 1; step <= count; ++step) {
    const HostAndPort place = HostAndPort::parse(address);
    addresses.push_back(to_string(HostAndPort{place.host, place.port.value_or(0) + step}));
  }
  return addresses;
}

void HostList::add(ClusterFile::Host host, int first_port) {
  if (hosts_.size() == kMostHosts) throw LimitError("a cluster has at most {} workers", kMostHosts);
  if (host.start.empty()) host.start = default_start_command();
  const HostAndPort named = HostAndPort::parse(host.name);
  host.name = named.host;

  HostAndPort place =
      HostAndPort::parse(host.address.empty() ? name_to_dial(host.start, host.name) : host.address);
  if (!place.port) place.port = named.port;
  if (!place.port) {
    place.port = first_port;
    while (is_taken(place) && *place.port < HostAndPort::kLastPort) ++*place.port;
  }
  if (is_taken(place)) throw InputError("two workers have the address {}", place);
  host.address = to_string(place);

  if (!host.listen.empty()) {
    const HostAndPort listen = HostAndPort::parse(host.listen);
    if (listen.port) throw InputError("listen takes no port: that is the address's");
    host.listen = listen.host;
  } else if (is_loopback(place.host)) {
    // Another name may mean other interfaces, or another family, on the host than elsewhere.
    host.listen = place.host;
  }
  addresses_.insert(host.address);
  hosts_.push_back(std::move(host));
}

bool HostList::is_taken(const HostAndPort& place) const {
  return place.port != 0 && addresses_.contains(to_string(place));
}

}  // namespace troupe::core
