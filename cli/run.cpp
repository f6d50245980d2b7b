#include <cctype>
#include <set>

#include "base/error.hpp"
#include "cli/commands.hpp"

namespace troupe::cli {
namespace {

// Gives each name a file of its own inside the folder, whatever the name holds.
class NpyFiles {
 public:
  explicit NpyFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path path_for(const std::string& name) {
    constexpr size_t kLongestStem = 200;
    std::string stem = name.substr(0, kLongestStem);
    for (char& letter : stem) {
      const auto code = static_cast<unsigned char>(letter);
      if (code < 128 && std::isalnum(code) == 0 && letter != '.' && letter != '-') letter = '_';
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
      fmt::print("{}: {}\n", ports[k].name, to_string(values[k]));
    else if (arguments.output_format == "pb")
      write_pb(arguments.outputs / fmt::format("output_{}.pb", k), values[k], ports[k]);
    else if (tensor != nullptr)
      write_npy(files.path_for(ports[k].name), *tensor);
    else if (items == nullptr || items->empty())
      fmt::print(stderr, "warning: output \"{}\" is empty, so it has no file\n", ports[k].name);
    else
      for (size_t i = 0; i < items->size(); ++i)
        write_npy(files.path_for(fmt::format("{}.{}", ports[k].name, i)), (*items)[i]);
  }
}

}  // namespace

void run(const Arguments& arguments, const std::stop_token& interrupt) {
  const Model model = Model::load(arguments.model);
  const NamedValues inputs = read_inputs(model, arguments.inputs);
  const Session session(model, arguments.session);
  // Before the run, so that a long one is not lost to a bad path.
  if (!arguments.outputs.empty()) std::filesystem::create_directories(arguments.outputs);
  RunOptions options{.stop = interrupt};
  if (arguments.timeout_seconds) options.timeout.emplace(*arguments.timeout_seconds);
  try {
    write_outputs(arguments, model.outputs(), session.run(inputs, options));
  } catch (const Error&) {
    write_report(arguments.report, session);
    throw;
  }
  write_report(arguments.report, session);
}

}  // namespace troupe::cli
