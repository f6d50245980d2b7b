#include "base/error.hpp"
#include "base/printable.hpp"
#include "cli/commands.hpp"
#include "cli/output_folder.hpp"
#include "cli/time_limit.hpp"

namespace troupe::cli {
namespace {

void print_outputs(const std::vector<Port>& ports, const std::vector<Value>& values) {
  for (size_t k = 0; k < ports.size(); ++k)
    fmt::print("{}: {}\n", core::printable(ports[k].name), to_string(values[k]));
}

std::vector<Value> answer_in_time(const Arguments& arguments, const Session& session,
                                  const NamedValues& inputs, const TimeLimit& limit,
                                  const std::stop_token& interrupt) {
  const auto answer = [&] {
    session.prepare(inputs);
    return session.run(inputs, {limit.time_left(), interrupt});
  };
  try {
    return limit.guard(answer, [&] { with_records(arguments, session, [] {}); });
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kCancelled || interrupt.stop_requested() ||
        !arguments.timeout_seconds)
      throw;
    // The session knows only what was left of the time.
    throw core::Cancelled("the request timed out after {} s", *arguments.timeout_seconds);
  }
}

}  // namespace

void run(const Arguments& arguments, const std::stop_token& interrupt) {
  const TimeLimit limit(arguments.timeout_seconds);
  const Model model = limit.guard([&] { return Model::load(arguments.model); });
  const NamedValues inputs = limit.guard([&] { return read_inputs(model, arguments.inputs); });
  const ProtectedFiles protected_files = ProtectedFiles::check(arguments, model);
  const Session session = limit.guard([&] { return Session(model, session_options(arguments)); });
  std::optional<OutputFolder> folder;
  if (!arguments.outputs.empty()) folder.emplace(arguments, model.outputs(), protected_files);
  with_records(arguments, session, [&] {
    const std::vector<Value> outputs = answer_in_time(arguments, session, inputs, limit, interrupt);
    if (folder)
      folder->write(outputs);
    else
      print_outputs(model.outputs(), outputs);
  });
}

}  // namespace troupe::cli
