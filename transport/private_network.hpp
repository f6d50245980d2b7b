#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "transport/address.hpp"

namespace troupe::core {

// Unix sockets between a launcher and the workers that it starts, on which an address is a plain
// name. They lie in no file system, so nothing is left however a process ends, and they need no
// encryption: a listener admits only its own user. The launcher holds every listening socket for
// as long as it lives, so no stranger can take the name of a worker that has died.
struct PrivateNetwork {
  std::string name;
  int listening = -1;  // in a worker: its socket from reserve(), which its bus takes over

  static PrivateNetwork generate();
  // The network of an inherited socket. Throws a ClusterError if that is not from reserve().
  static PrivateNetwork joined_by(int listening);

  Descriptor reserve(const std::string& member) const;
  Address address_of(const std::string& member) const { return {'@' + name + '/' + member}; }
};

}  // namespace troupe::core
