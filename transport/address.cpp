#include "transport/address.hpp"

#include <array>
#include <cstdint>
#include <future>
#include <memory>
#include <thread>

#include <netdb.h>

#include "base/error.hpp"
#include "base/parse_number.hpp"

namespace troupe::core {
namespace {

using Hosts = std::vector<std::string>;

// None if the host is unknown. IPv4 is preferred, so that both ends agree on what a name means.
Hosts numeric_hosts(const std::string& host, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  Hosts ipv4;
  Hosts ipv6;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    if (each->ai_family == AF_INET)
      ipv4.emplace_back(text.data());
    else
      ipv6.push_back(fmt::format("[{}]", text.data()));
  }
  return ipv4.empty() ? ipv6 : ipv4;
}

// getaddrinfo has no time limit, so it gets a thread that can be left behind.
Hosts look_up(const std::string& host, std::chrono::steady_clock::time_point deadline) {
  std::packaged_task task([host] { return numeric_hosts(host, 0); });
  std::future<Hosts> found = task.get_future();
  std::thread(std::move(task)).detach();
  return found.wait_until(deadline) == std::future_status::ready ? found.get() : Hosts();
}

ClusterError malformed(const std::string& text) {
  return ClusterError("\"{}\" is not an address of the form HOST:PORT", text);
}

int port_of(const std::string& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos) throw malformed(text);
  const std::optional<uint16_t> port = parse_number<uint16_t>(text.substr(colon + 1));
  if (!port) throw malformed(text);
  return *port;
}

}  // namespace

std::vector<Address> Address::resolve_all(const std::string& text,
                                          std::chrono::steady_clock::time_point deadline) {
  const int port = port_of(text);
  std::string host = text.substr(0, text.rfind(':'));
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.find_first_of(bracketed ? " /*[]" : " /*[]:") != std::string::npos)
    throw malformed(text);

  Hosts numeric = numeric_hosts(host, AI_NUMERICHOST);
  if (numeric.empty()) numeric = look_up(host, deadline);
  if (numeric.empty()) throw ClusterError("cannot find the host of {}", text);
  std::vector<Address> addresses;
  addresses.reserve(numeric.size());
  for (std::string& each : numeric) addresses.push_back({std::move(each), port});
  return addresses;
}

Address Address::resolve(const std::string& text, std::chrono::steady_clock::time_point deadline) {
  return resolve_all(text, deadline).front();
}

// ZeroMQ binds * to both families, or to IPv4 on a system without IPv6.
Address Address::resolve_to_listen(const std::string& text,
                                   std::chrono::steady_clock::time_point deadline) {
  return text.rfind(':') == 0 ? Address{"*", port_of(text)} : resolve(text, deadline);
}

std::string Address::text() const {
  return fmt::format("{}:{}", host, port);
}

std::string Address::endpoint() const {
  return host.starts_with('@') ? "ipc://" + host : "tcp://" + text();
}

}  // namespace troupe::core
