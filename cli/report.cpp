#include <nlohmann/json.hpp>

#include "base/write_file.hpp"
#include "cli/commands.hpp"

namespace troupe::cli {

void write_report(const std::filesystem::path& path, const Session& session) {
  if (!path.empty()) write_report(path, session.report());
}

void write_report(const std::filesystem::path& path, const Report& report) {
  nlohmann::json json = {{"launcher", report.launcher}};
  for (const Report::Worker& worker : report.workers) {
    json["workers"].push_back(worker.counts);
    json["workers"].back()["address"] = worker.address;
  }
  core::write_file(path, json.dump(2) + "\n");
}

}  // namespace troupe::cli
