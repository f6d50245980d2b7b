#include "base/complaints.hpp"
#include "base/json.hpp"
#include "base/write_file.hpp"
#include "cli/commands.hpp"
#include "cli/interrupts.hpp"

namespace troupe::cli {
namespace {

void write_report(const std::filesystem::path& path, const Report& report) {
  core::Json json = {{"launcher", report.launcher}};
  for (const Report::Worker& worker : report.workers) {
    core::Json& counts = json["workers"].emplace_back(core::Json{{"address", worker.address}});
    for (const auto& [name, count] : worker.counts) counts[name] = count;
  }
  core::write_file(path, core::to_text(json));
}

template <class Runner>
void work_and_record(const Arguments& arguments, const Runner& runner,
                     const std::function<void()>& work) {
  const auto write = [&] {
    const auto writing = hold_off_exit();
    if (!arguments.report.empty()) write_report(arguments.report, runner.report());
    if (!arguments.trace.empty()) runner.write_trace(arguments.trace);
  };
  try {
    work();
  } catch (...) {
    try {
      write();
    } catch (const std::exception& error) {
      // The work's own failure is the one to end with.
      core::print_warning(error.what());
    }
    throw;
  }
  write();
}

}  // namespace

SessionOptions session_options(const Arguments& arguments) {
  SessionOptions options = arguments.session;
  options.trace = !arguments.trace.empty();
  return options;
}

void with_records(const Arguments& arguments, const Session& session,
                  const std::function<void()>& work) {
  work_and_record(arguments, session, work);
}

void with_records(const Arguments& arguments, const Generator& generator,
                  const std::function<void()>& work) {
  work_and_record(arguments, generator, work);
}

}  // namespace troupe::cli
