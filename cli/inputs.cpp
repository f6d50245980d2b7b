#include "base/error.hpp"
#include "cli/commands.hpp"

namespace troupe::cli {
namespace {

std::filesystem::path numbered_input(const std::filesystem::path& folder, size_t number) {
  return folder / fmt::format("input_{}.pb", number);
}

bool names_a_file(const std::string& text) {
  return text.ends_with(".npy") || text.ends_with(".pb");
}

void read_folder(const std::vector<Port>& ports, const std::filesystem::path& folder,
                 NamedValues& values) {
  if (!std::filesystem::is_directory(folder))
    throw core::InputError("cannot read inputs from {}: it is not a folder", folder.string());
  size_t count = 0;
  const auto next_file = [&] { return numbered_input(folder, count++); };
  for (const Port& port : ports) {
    if (port.has_default) continue;
    if (const auto file = next_file(); std::filesystem::exists(file) && !values.contains(port.name))
      values[port.name] = read_value(file, port.type);
  }
  if (const auto extra = next_file(); std::filesystem::exists(extra))
    throw core::InputError("{} has no input to feed: the model takes {}", extra.string(),
                           count - 1);
}

// A name may itself have "=" in it, so the model's names come first.
size_t end_of_name(const std::vector<Port>& ports, const std::string& assignment) {
  size_t end = assignment.find('=');
  for (const Port& port : ports)
    if (assignment.starts_with(port.name + "=")) end = std::max(end, port.name.size());
  return end;
}

}  // namespace

NamedValues read_inputs(const Model& model, const InputArguments& arguments) {
  const std::vector<Port> ports = model.inputs();
  NamedValues values;
  for (const std::string& assignment : arguments.assignments) {
    const size_t end = end_of_name(ports, assignment);
    const Port port = model.input(assignment.substr(0, end));
    const std::string text = assignment.substr(end + 1);
    Value value = names_a_file(text) ? read_value(text, port.type) : parse_literal(text, port);
    if (!values.emplace(port.name, std::move(value)).second)
      throw core::InputError("input \"{}\" is given twice", port.name);
  }
  if (!arguments.folder.empty()) read_folder(ports, arguments.folder, values);
  return values;
}

std::vector<std::filesystem::path> input_files(const Model& model,
                                               const InputArguments& arguments) {
  const std::vector<Port> ports = model.inputs();
  std::vector<std::filesystem::path> files;
  for (const std::string& assignment : arguments.assignments)
    if (names_a_file(assignment))
      files.emplace_back(assignment.substr(end_of_name(ports, assignment) + 1));
  for (size_t k = 0; k < ports.size() && !arguments.folder.empty(); ++k)
    files.push_back(numbered_input(arguments.folder, k));
  return files;
}

}  // namespace troupe::cli
