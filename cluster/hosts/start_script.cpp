#include "cluster/hosts/start_script.hpp"

#include "base/error.hpp"
#include "base/random_id.hpp"
#include "cluster/hosts/host_list.hpp"

namespace troupe::core {
namespace {

// Slurm's --export=NONE leaves no HOME.
constexpr std::string_view kFindHome = R"sh(
[ -n "$HOME" ] || export HOME="$({ getent passwd "$(id -u)" | cut -d: -f6; } 2>/dev/null)"
)sh";

// A file gets its name only when it is whole, so launchers may share a folder, or be killed.
constexpr std::string_view kFetchFunction = R"sh(
platform=$(uname -sm)
if [ "$platform" != "$built_for" ]; then
  echo "this host is $platform, and the program is for $built_for; install troupe here and set program"
  exit 1
fi
# The host's plugins were not built for the copied libraries.
export HWLOC_PLUGINS_PATH=
store=${cache:-${TROUPE_CACHE:-${XDG_CACHE_HOME:-${HOME:?is not set; set cache}/.cache}/troupe}}/troupe-programs
fetch() {
  [ -f "$store/$1/$2" ] && return
  part=$store/$1/$2.$unique
  mkdir -p -- "$store/$1" && true >"$part" && echo "$asks$1/$2" &&
    head -c "$3" >"$part" && [ $(wc -c <"$part") -eq "$3" ] &&
    chmod -- 755 "$part" && mv -f -- "$part" "$store/$1/$2" && return
  rm -f -- "$part"
  echo "cannot copy $2 to $store"
  exit 1
}
)sh";

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) {
    if (letter == '\'') word += R"('\')";
    word += letter;
  }
  return word + "'";
}

// A path that starts with ~/ or is relative lies in the remote user's home.
std::string shell_path(std::string_view path) {
  if (path.starts_with("~/")) path.remove_prefix(2);
  return (path.starts_with('/') ? "" : R"("$HOME"/)") + shell_word(path);
}

std::string fetch_lines(const ProgramCopy& copy) {
  std::string lines = fmt::format("built_for={}\nunique={:x}{}", shell_word(copy.platform),
                                  random_id(), kFetchFunction);
  for (const ProgramCopy::Folder* folder : {&copy.libraries, &copy.program})
    for (const ProgramCopy::File& file : folder->files)
      lines += fmt::format("fetch {} {} {}\n", folder->name, shell_word(file.name),
                           file.content->text().size());
  return lines;
}

std::string program_words(const ClusterFile::Host& host, const std::optional<ProgramCopy>& copy) {
  if (host.program.empty())
    return fmt::format(R"("$store"/{0}/{1} --library-path "$store"/{0} "$store"/{2}/troupe)",
                       copy->libraries.name, shell_word(copy->loader), copy->program.name);
  const bool is_searched = host.program.find('/') == std::string::npos && host.program[0] != '-';
  return is_searched ? shell_word(host.program) : shell_path(host.program);
}

std::string worker_flags(const ClusterFile::Host& host) {
  const HostAndPort listen{host.listen, HostAndPort::parse(host.address).port};
  std::string flags = "--ask-for-key --until-input-ends --listen=" + shell_word(to_string(listen));
  if (host.threads > 0) flags += fmt::format(" --threads={}", host.threads);
  if (host.memory_bytes > 0) flags += fmt::format(" --memory={}", host.memory_bytes);
  if (!host.cache.empty()) flags += R"( --cache="$cache")";
  // Any other relative path could be a name on the hub.
  for (const std::string& place : host.models)
    flags += " --models=" + (place.starts_with("~/") ? shell_path(place) : shell_word(place));
  return flags;
}

}  // namespace

// The braces make the shell read all of it before it runs any.
std::string start_script(const ClusterFile::Host& host, std::string_view place_flags,
                         const std::optional<ProgramCopy>& copy) {
  return fmt::format("{{{}asks={}\ncache={}\n{}exec {} worker {} {}\n}}\n", kFindHome,
                     shell_word(kScriptAsks), host.cache.empty() ? "" : shell_path(host.cache),
                     host.program.empty() ? fetch_lines(*copy) : "", program_words(host, copy),
                     worker_flags(host), place_flags);
}

}  // namespace troupe::core
