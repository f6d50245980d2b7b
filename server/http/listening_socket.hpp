#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace troupe::server {

struct ListeningSocket {
  // HOST:PORT, with an IPv6 host in brackets. Port 0 picks a free one.
  static ListeningSocket open(const std::string& address);

  core::Descriptor socket;  // never blocks
  std::string address;      // in numbers, as bound
  bool is_loopback;
};

}  // namespace troupe::server
