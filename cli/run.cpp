#include <cctype>
#include <set>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "cli/commands.hpp"
#include "cli/complaints.hpp"
#include "cli/time_limit.hpp"

namespace troupe::cli {
namespace {

// Gives each name a file of its own inside the folder, whatever the name holds.
class NpyFiles {
 public:
  explicit NpyFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path path_for(const std::string& name) {
    constexpr size_t kLongestStem = 200;
    // Some file systems take only UTF-8, and a cut may fall inside a character.
    std::string stem = name.substr(0, kLongestStem);
    const bool is_text = core::printable(stem) == stem;
    for (char& letter : stem) {
      const auto code = static_cast<unsigned char>(letter);
      if ((code < 128 || !is_text) && std::isalnum(code) == 0 && letter != '.' && letter != '-')
        letter = '_';
    }
    if (stem.empty() || stem[0] == '.' || stem[0] == '-') stem.insert(0, "_");
    std::string file = stem + ".npy";
    for (int copy = 2; !taken_.insert(file).second; ++copy)
      file = fmt::format("{}_{}.npy", stem, copy);
    return folder_ / file;
  }

 private:
  std::filesystem::path folder_;
  std::set<std::string> taken_;
};

void write_outputs(const Arguments& arguments, const std::vector<Port>& ports,
                   const std::vector<Value>& values) {
  NpyFiles files(arguments.outputs);
  for (size_t k = 0; k < ports.size(); ++k) {
    const auto* tensor = std::get_if<Tensor>(&values[k]);
    const auto* items = std::get_if<Sequence>(&values[k]);
    if (arguments.outputs.empty())
      fmt::print("{}: {}\n", core::printable(ports[k].name), to_string(values[k]));
    else if (arguments.output_format == "pb")
      write_pb(arguments.outputs / fmt::format("output_{}.pb", k), values[k], ports[k]);
    else if (tensor != nullptr)
      write_npy(files.path_for(ports[k].name), *tensor);
    else if (items == nullptr || items->empty())
      print_warning(fmt::format("output \"{}\" is empty, so it has no file", ports[k].name));
    else
      for (size_t i = 0; i < items->size(); ++i)
        write_npy(files.path_for(fmt::format("{}.{}", ports[k].name, i)), (*items)[i]);
  }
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
  const Session session = limit.guard([&] { return Session(model, session_options(arguments)); });
  // Before the run, so that a long one is not lost to a bad path.
  if (!arguments.outputs.empty()) std::filesystem::create_directories(arguments.outputs);
  with_records(arguments, session, [&] {
    write_outputs(arguments, model.outputs(),
                  answer_in_time(arguments, session, inputs, limit, interrupt));
  });
}

}  // namespace troupe::cli
