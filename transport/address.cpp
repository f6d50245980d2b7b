#include "transport/address.hpp"

#include <array>
#include <charconv>
#include <cstdint>
#include <future>
#include <memory>
#include <thread>

#include <netdb.h>

#include "base/error.hpp"

namespace troupe::core {
namespace {

// Empty if the host is unknown. IPv4 is preferred, so that both ends agree on what a name means.
std::string numeric_host(const std::string& host, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  const addrinfo* chosen = first;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = first;
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, text.data(), text.size(), nullptr, 0,
              NI_NUMERICHOST);
  return chosen->ai_family == AF_INET ? text.data() : fmt::format("[{}]", text.data());
}

// getaddrinfo has no time limit, so it gets a thread that can be left behind.
std::string look_up(const std::string& host, std::chrono::steady_clock::time_point deadline) {
  std::packaged_task task([host] { return numeric_host(host, 0); });
  std::future<std::string> found = task.get_future();
  std::thread(std::move(task)).detach();
  return found.wait_until(deadline) == std::future_status::ready ? found.get() : "";
}

ClusterError malformed(const std::string& text) {
  return ClusterError("\"{}\" is not an address of the form HOST:PORT", text);
}

int port_of(const std::string& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos) throw malformed(text);
  uint16_t port = 0;
  const char* end = text.data() + text.size();
  const std::from_chars_result parsed = std::from_chars(text.data() + colon + 1, end, port);
  if (parsed.ec != std::errc() || parsed.ptr != end) throw malformed(text);
  return port;
}

}  // namespace

Address Address::resolve(const std::string& text, std::chrono::steady_clock::time_point deadline) {
  const int port = port_of(text);
  std::string host = text.substr(0, text.rfind(':'));
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.find_first_of(bracketed ? " /*[]" : " /*[]:") != std::string::npos)
    throw malformed(text);

  std::string numeric = numeric_host(host, AI_NUMERICHOST);
  if (numeric.empty()) numeric = look_up(host, deadline);
  if (numeric.empty()) throw ClusterError("cannot find the host of {}", text);
  return {numeric, port};
}

// ZeroMQ binds * to both families, or to IPv4 on a system without IPv6.
Address Address::resolve_to_listen(const std::string& text,
                                   std::chrono::steady_clock::time_point deadline) {
  return text.rfind(':') == 0 ? Address{"*", port_of(text)} : resolve(text, deadline);
}

std::string Address::endpoint() const {
  return host.starts_with('@') ? "ipc://" + host : fmt::format("tcp://{}:{}", host, port);
}

}  // namespace troupe::core
