#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/mapped_file.hpp"

namespace troupe::core {

// The running program with every library that it has loaded, the C library and its loader among
// them, so that a copy needs only Linux on the same kind of processor.
struct ProgramCopy {
  struct File {
    std::string name;
    std::shared_ptr<MappedFile> content;
  };

  // Named by a hash of what it holds. A new build seldom changes the libraries, so they are apart.
  struct Folder {
    std::string name;
    std::vector<File> files;
  };

  Folder program;
  Folder libraries;
  std::string loader;    // one of the libraries
  std::string platform;  // as `uname -sm` prints it

  static ProgramCopy of_this_process();
};

}  // namespace troupe::core
