#include "cli/output_folder.hpp"

#include <cctype>
#include <set>

#include "api/pending_files.hpp"
#include "base/complaints.hpp"
#include "base/error.hpp"
#include "base/printable.hpp"
#include "cli/interrupts.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;

// Part of a file's name inside the folder, whatever the name holds.
std::string plain_stem(const std::string& name) {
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
  return stem;
}

// Gives each output files of its own, the same however long the sequences are.
class Stems {
 public:
  std::string for_sequence(const std::string& name) {
    return first_free(name,
                      [&](const std::string& stem) { return sequences_.insert(stem).second; });
  }

  // After all sequences.
  std::string for_tensor(const std::string& name) {
    return first_free(name, [&](const std::string& stem) {
      return !names_an_item(stem) && tensors_.insert(stem).second;
    });
  }

 private:
  static std::string first_free(const std::string& name,
                                core::FunctionRef<bool(const std::string&)> take) {
    const std::string plain = plain_stem(name);
    std::string stem = plain;
    for (int copy = 2; !take(stem); ++copy) stem = fmt::format("{}_{}", plain, copy);
    return stem;
  }

  bool names_an_item(const std::string& stem) const {
    const size_t dot = stem.find_last_not_of("0123456789");
    return dot != std::string::npos && dot + 1 < stem.size() && stem[dot] == '.' &&
           sequences_.contains(stem.substr(0, dot));
  }

  std::set<std::string> sequences_;
  std::set<std::string> tensors_;
};

// For an empty optional, it is the declared type that says which files an earlier run has left.
bool takes_item_files(const Port& port, const Value& value) {
  if (std::holds_alternative<Tensor>(value)) return false;
  return std::holds_alternative<Sequence>(value) || port.type.is_sequence || !port.type.element;
}

bool takes_one_file(const Port& port, const Value& value) {
  if (std::holds_alternative<Sequence>(value)) return false;
  return std::holds_alternative<Tensor>(value) || !port.type.is_sequence;
}

bool could_be_an_output(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// A run numbers its files without gaps, so what comes after a gap is somebody else's. The last
// comes first, so that an interrupted removal leaves no gap either.
void add_numbered_from(size_t first, core::FunctionRef<fs::path(size_t)> path_of,
                       std::vector<fs::path>& paths) {
  size_t end = first;
  while (could_be_an_output(path_of(end))) ++end;
  while (end > first) paths.push_back(path_of(--end));
}

}  // namespace

OutputFolder::OutputFolder(const Arguments& arguments, std::vector<Port> ports,
                           ProtectedFiles protected_files)
    : folder_(arguments.outputs),
      is_pb_(arguments.output_format == "pb"),
      ports_(std::move(ports)),
      protected_files_(std::move(protected_files)) {
  protected_files_.expect_none_at(folder_, "--outputs");
  fs::create_directories(folder_);
  checked_changes(std::vector<Value>(ports_.size()));
}

OutputFolder::Changes OutputFolder::pb_changes() const {
  const auto path_of = [&](size_t k) { return folder_ / fmt::format("output_{}.pb", k); };
  Changes changes;
  for (size_t k = 0; k < ports_.size(); ++k) changes.written.push_back({path_of(k), k});
  add_numbered_from(ports_.size(), path_of, changes.removed);
  return changes;
}

OutputFolder::Changes OutputFolder::npy_changes(const std::vector<Value>& values) const {
  Changes changes;
  Stems stems;
  for (size_t k = 0; k < ports_.size(); ++k) {
    if (!takes_item_files(ports_[k], values[k])) continue;
    const std::string stem = stems.for_sequence(ports_[k].name);
    const auto path_of = [&](size_t i) { return folder_ / fmt::format("{}.{}.npy", stem, i); };
    const auto* items = std::get_if<Sequence>(&values[k]);
    const size_t count = items == nullptr ? 0 : items->size();
    for (size_t i = 0; i < count; ++i) changes.written.push_back({path_of(i), k, &(*items)[i]});
    add_numbered_from(count, path_of, changes.removed);
  }
  for (size_t k = 0; k < ports_.size(); ++k) {
    if (!takes_one_file(ports_[k], values[k])) continue;
    const fs::path path = folder_ / (stems.for_tensor(ports_[k].name) + ".npy");
    if (const auto* tensor = std::get_if<Tensor>(&values[k]))
      changes.written.push_back({path, k, tensor});
    else if (could_be_an_output(path))
      changes.removed.push_back(path);
  }
  return changes;
}

OutputFolder::Changes OutputFolder::checked_changes(const std::vector<Value>& values) const {
  Changes changes = is_pb_ ? pb_changes() : npy_changes(values);
  for (const File& file : changes.written) protected_files_.expect_none_at(file.path, "--outputs");
  for (const fs::path& path : changes.removed) protected_files_.expect_none_at(path, "--outputs");
  return changes;
}

void OutputFolder::write(const std::vector<Value>& values) const {
  const Changes changes = checked_changes(values);
  const auto writing = hold_off_exit();
  std::vector<core::PendingFile> pending;
  std::vector<bool> has_file(ports_.size());
  pending.reserve(changes.written.size());
  for (const auto& [path, k, tensor] : changes.written) {
    pending.push_back(is_pb_ ? core::pending_pb(path, values[k], ports_[k])
                             : core::pending_npy(path, *tensor));
    has_file[k] = true;
  }
  for (const fs::path& path : changes.removed) fs::remove(path);
  for (core::PendingFile& file : pending) file.commit();
  for (size_t k = 0; k < ports_.size(); ++k)
    if (!has_file[k])
      core::print_warning(fmt::format("output \"{}\" is empty, so it has no file", ports_[k].name));
}

}  // namespace troupe::cli
