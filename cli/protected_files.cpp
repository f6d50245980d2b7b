#include "cli/protected_files.hpp"

#include "base/error.hpp"
#include "base/write_file.hpp"
#include "cluster/hosts/cluster_file.hpp"

namespace troupe::cli {

ProtectedFiles ProtectedFiles::check(const Arguments& arguments, const Model& model) {
  ProtectedFiles files;
  for (const std::filesystem::path& file : model.files())
    files.add(file, files.files_.empty() ? "the model" : "the model's external data");
  if (!model.only_generates())
    for (const std::filesystem::path& file : input_files(model, arguments.inputs))
      files.add(file, "an input");
  if (!arguments.expected.empty())
    for (size_t k = 0; k < model.outputs().size(); ++k)
      files.add(arguments.expected / fmt::format("output_{}.pb", k), "an expected output");
  files.add(arguments.session.key, "the key");
  files.add(arguments.session.cluster, "the cluster file");
  if (!arguments.session.cluster.empty())
    files.add(core::ClusterFile::load(arguments.session.cluster).key, "the key");

  files.expect_none_at(arguments.report, "--report");
  files.add(arguments.report, "the report");
  files.expect_none_at(arguments.trace, "--trace");
  files.add(arguments.trace, "the trace");
  return files;
}

void ProtectedFiles::add(const std::filesystem::path& path, std::string role) {
  if (!path.empty()) files_.emplace_back(path, std::move(role));
}

void ProtectedFiles::expect_none_at(const std::filesystem::path& written,
                                    std::string_view flag) const {
  if (written.empty()) return;
  for (const auto& [path, role] : files_)
    if (core::would_overwrite(written, path))
      throw core::InputError("{} would overwrite {}, which is {}", flag, written.string(), role);
}

}  // namespace troupe::cli
