#pragma once

#include "cli/protected_files.hpp"

namespace troupe::cli {

// The files of --outputs. They are always those of one run.
class OutputFolder {
 public:
  // Makes the folder and checks what is in it, so that a long run is not lost to a bad path.
  OutputFolder(const Arguments& arguments, std::vector<Port> ports, ProtectedFiles protected_files);

  // Replaces an earlier run's files with these or, if a write fails, leaves them all.
  void write(const std::vector<Value>& values) const;

 private:
  struct File {
    std::filesystem::path path;
    size_t output;
    const Tensor* tensor = nullptr;  // for an .npy file
  };
  struct Changes {
    std::vector<File> written;
    std::vector<std::filesystem::path> removed;
  };

  Changes pb_changes() const;
  Changes npy_changes(const std::vector<Value>& values) const;
  Changes checked_changes(const std::vector<Value>& values) const;

  std::filesystem::path folder_;
  bool is_pb_;
  std::vector<Port> ports_;
  ProtectedFiles protected_files_;
};

}  // namespace troupe::cli
