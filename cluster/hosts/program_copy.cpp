#include "cluster/hosts/program_copy.hpp"

#include <filesystem>

#include <link.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "base/content_hash.hpp"
#include "base/error.hpp"

namespace troupe::core {
namespace {

void name_by_content(ProgramCopy::Folder& folder) {
  constexpr size_t kDigits = 32;
  std::string listing;
  for (const ProgramCopy::File& file : folder.files) {
    listing += fmt::format("{} {}\n", ContentHash::of(file.content->bytes()), file.name);
    file.content->drop_pages(file.content->bytes());
  }
  folder.name = to_string(ContentHash::of(std::as_bytes(std::span(listing)))).substr(0, kDigits);
}

}  // namespace

ProgramCopy ProgramCopy::of_this_process() {
  ProgramCopy copy;
  copy.program.files.push_back({"troupe", MappedFile::open("/proc/self/exe")});
  for (const link_map* loaded = _r_debug.r_map; loaded != nullptr; loaded = loaded->l_next) {
    const std::filesystem::path path = loaded->l_name;
    if (!path.has_parent_path()) continue;  // the program itself, or the kernel's library
    copy.libraries.files.push_back({path.filename(), MappedFile::open(path)});
    if (loaded->l_addr == getauxval(AT_BASE)) copy.loader = path.filename();
  }
  if (copy.loader.empty())
    throw ClusterError("this program cannot copy itself; install it on the hosts and set program");
  name_by_content(copy.program);
  name_by_content(copy.libraries);

  utsname system{};
  uname(&system);
  copy.platform = fmt::format("{} {}", +system.sysname, +system.machine);
  return copy;
}

}  // namespace troupe::core
