#include "cluster/hosts/cluster_file.hpp"

#include <cctype>
#include <charconv>
#include <cmath>

#include <toml++/toml.h>

#include "base/error.hpp"
#include "base/mapped_file.hpp"
#include "base/strings.hpp"
#include "cluster/hosts/dotted_keys.hpp"
#include "cluster/hosts/host_list.hpp"
#include "cluster/hosts/start_command.hpp"

namespace troupe::core {
namespace {

constexpr int kClusterFileVersion = 1;
constexpr size_t kLargestClusterFile = 1 << 20;
constexpr int kMostHostThreads = 4096;
constexpr const char* kSharedKeys =
    "port, threads, memory, numa, start, listen, program, cache, models, gflops, int8_gops, "
    "bandwidth_gbytes";

// "512M", "1.5 GB" or "16GiB", all in powers of 1024 as for --memory. Zero if it is none of these.
int64_t bytes_in_size(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  std::string unit = ascii_lower_case({end, text.end()});
  std::erase(unit, ' ');
  if (unit.empty()) unit = "b";
  const size_t power = std::string_view("bkmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (error != std::errc() || power == std::string::npos) return 0;
  if (!rest.empty() && (power == 0 || (rest != "b" && rest != "ib"))) return 0;
  const double bytes = std::ldexp(number, 10 * static_cast<int>(power));
  return bytes >= 1 && bytes < 0x1p62 ? static_cast<int64_t>(bytes) : 0;
}

// One `key = value`, read as the type that the key calls for.
struct Setting {
  std::string_view key;
  const toml::node& value;

  [[noreturn]] void refuse(std::string_view wanted) const {
    throw InputError("line {}: {} must be {}", value.source().begin.line, key, wanted);
  }

  [[noreturn]] void refuse_key(std::string_view own_keys) const {
    throw InputError("line {}: unknown key \"{}\"; here there are {}, {}",
                     value.source().begin.line, key, own_keys, kSharedKeys);
  }

  int integer(int most) const {
    const int64_t number = value.value_exact<int64_t>().value_or(0);
    if (number < 1 || number > most) refuse(fmt::format("a whole number from 1 to {}", most));
    return static_cast<int>(number);
  }

  bool truth() const {
    if (!value.is_boolean()) refuse("true or false");
    return value.value_or(false);
  }

  double rate() const {
    const double number = value.value_or(0.0);
    if (!std::isfinite(number) || number <= 0) refuse("a number above 0");
    return number;
  }

  std::string text() const {
    std::string text = value.value_or(std::string());
    if (text.empty() || text.find('\0') != std::string::npos) refuse("a text in quotes, not empty");
    return text;
  }

  int64_t size() const {
    const int64_t bytes =
        value.is_string() ? bytes_in_size(text()) : value.value_exact<int64_t>().value_or(0);
    // A bare 16 is more likely meant as gigabytes than as bytes.
    if (bytes < (1 << 20)) refuse(R"(a size of at least 1M, such as "512M" or "16G")");
    return bytes;
  }

  // A list, or one alone.
  Words texts() const {
    if (!value.is_array()) return {text()};
    Words texts;
    for (const toml::node& item : *value.as_array()) texts.push_back(Setting{key, item}.text());
    return texts;
  }

  Words words() const {
    Words words;
    if (value.is_array()) {
      words = texts();
    } else if (text().find_first_of("'\"\\") == std::string::npos) {
      words = split_words(text());
    }
    if (words.empty()) refuse(R"(plain words such as "podman exec", or a list of words)");
    return words;
  }
};

// What the top of the file says for all hosts, and each host may say again.
struct HostSettings {
  ClusterFile::Host host;
  int port = HostList::kDefaultPort;

  bool take(const Setting& setting) {
    const std::string_view key = setting.key;
    if (key == "port")
      port = setting.integer(HostAndPort::kLastPort);
    else if (key == "threads")
      host.threads = setting.integer(kMostHostThreads);
    else if (key == "memory")
      host.memory_bytes = setting.size();
    else if (key == "numa")
      host.heeds_numa = setting.truth();
    else if (key == "gflops")
      host.gflops = setting.rate();
    else if (key == "int8_gops")
      host.int8_gops = setting.rate();
    else if (key == "bandwidth_gbytes")
      host.bandwidth_gbytes = setting.rate();
    else if (key == "start")
      host.start = setting.words();
    else if (key == "listen")
      host.listen = setting.text();
    else if (key == "program")
      host.program = setting.text();
    else if (key == "cache")
      host.cache = setting.text();
    else if (key == "models")
      host.models = setting.texts();
    else
      return false;
    return true;
  }
};

void add_listed_host(HostList& list, const toml::node& entry, HostSettings settings) {
  if (const toml::table* table = entry.as_table()) {
    for (const auto& [key, value] : *table) {
      const Setting setting{key.str(), value};
      if (key == "name")
        settings.host.name = setting.text();
      else if (key == "address")
        settings.host.address = setting.text();
      else if (!settings.take(setting))
        setting.refuse_key("name, address");
    }
  } else {
    settings.host.name = Setting{"a host", entry}.text();
  }
  try {
    if (settings.host.name.empty()) settings.host.name = settings.host.address;
    if (settings.host.name.empty()) throw InputError("this host has no name");
    list.add(settings.host, settings.port);
    if (list.hosts().back().address.ends_with(":0"))
      throw InputError("a cluster file needs a fixed port, not 0");
  } catch (const Error& error) {
    throw InputError("line {}: {}", entry.source().begin.line, error.what());
  }
}

ClusterFile read_cluster(const toml::table& top) {
  if (const toml::node* version = top.get("version");
      version != nullptr && version->value_exact<int64_t>() != kClusterFileVersion)
    Setting{"version", *version}.refuse("the number 1; this program reads no other");

  ClusterFile cluster;
  HostSettings defaults;
  for (const auto& [key, value] : top) {
    const Setting setting{key.str(), value};
    if (key == "key")
      cluster.key = setting.text();
    else if (key == "link_gbits")
      cluster.link_gbits = setting.rate();
    else if (key == "link_latency_ms")
      cluster.link_latency_ms = setting.rate();
    else if (key == "hosts" && !value.is_array())
      setting.refuse(R"(a list such as ["a", "b"], or [[hosts]] tables)");
    else if (key != "hosts" && key != "version" && !defaults.take(setting))
      setting.refuse_key("version, hosts, key, link_gbits, link_latency_ms");
  }

  HostList list;
  if (const toml::array* hosts = top["hosts"].as_array()) {
    for (const toml::node& entry : *hosts) add_listed_host(list, entry, defaults);
  } else {
    for (const std::string& name : slurm_hosts()) {
      defaults.host.name = name;
      list.add(defaults.host, defaults.port);
    }
  }
  if (list.hosts().empty()) throw InputError(R"(it lists no hosts; add hosts = ["a", "b"])");
  cluster.hosts = list.hosts();
  return cluster;
}

}  // namespace

ClusterFile ClusterFile::load(const std::filesystem::path& path) {
  const MappedFile file(path);
  ClusterFile cluster;
  try {
    if (file.text().size() > kLargestClusterFile)
      throw LimitError("a cluster file has at most {} bytes", kLargestClusterFile);
    const std::string text = file.read_unchanged([&] { return std::string(file.text()); });
    refuse_long_dotted_keys(text);
    cluster = read_cluster(toml::parse(text));
  } catch (const toml::parse_error& error) {
    throw InputError("{}: line {}: {}", path.string(), error.source().begin.line,
                     error.description());
  } catch (const Error& error) {
    throw error.within(path.string());
  }
  if (!cluster.key.empty())
    cluster.key = std::filesystem::absolute(path).parent_path() / cluster.key;
  else if (std::filesystem::exists(default_key(path)))
    cluster.key = default_key(path);
  return cluster;
}

}  // namespace troupe::core
