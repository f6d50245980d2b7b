#include "cluster/hosts/remote_workers.hpp"

#include <algorithm>
#include <utility>

#include "base/backoff.hpp"
#include "base/descriptor_limit.hpp"
#include "base/error.hpp"
#include "base/sleep.hpp"
#include "cluster/hosts/host_list.hpp"
#include "cluster/hosts/local_workers.hpp"
#include "cluster/hosts/start_command.hpp"
#include "cluster/hosts/start_script.hpp"

namespace troupe::core {
namespace {

constexpr std::chrono::seconds kShortestPause(1);
constexpr std::chrono::seconds kLongestPause(30);

// A login script may have left half a line before it.
std::optional<std::string> text_after(std::string_view marker, const std::string& line) {
  const size_t at = line.find(marker);
  if (at == std::string::npos) return std::nullopt;
  return line.substr(at + marker.size());
}

}  // namespace

RemoteWorkers::RemoteWorkers(std::vector<ClusterFile::Host> hosts, const Key& key, Options options,
                             const std::stop_token& interrupt)
    : hosts_(std::move(hosts)), key_(key), options_(std::move(options)) {
  raise_descriptor_limit();
  if (std::ranges::any_of(hosts_, &std::string::empty, &ClusterFile::Host::program))
    copy_ = ProgramCopy::of_this_process();
  watchers_.threads.reserve(hosts_.size());
  for (ClusterFile::Host& host : hosts_)
    watchers_.threads.emplace_back([this, &host] { keep(host, watchers_.stop.get_token()); });

  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, interrupt,
                     [&] { return started_ == hosts_.size() || !failure_.empty(); }))
    throw Cancelled("interrupted");
  if (!failure_.empty()) throw ClusterError("{}", failure_);
}

std::vector<std::string> RemoteWorkers::addresses() const {
  std::vector<std::string> addresses;
  addresses.reserve(hosts_.size());
  for (const ClusterFile::Host& host : hosts_) addresses.push_back(host.address);
  return addresses;
}

void RemoteWorkers::keep(ClusterFile::Host& host, const std::stop_token& stop) {
  bool has_started = false;
  const auto on_start = [&](int port) {
    if (std::exchange(has_started, true))
      log(host, "the worker is back");
    else
      note_start(host, port);
  };
  Backoff backoff(kShortestPause, kLongestPause);
  while (!stop.stop_requested()) {
    const auto begun = std::chrono::steady_clock::now();
    std::string reason;
    try {
      const int status =
          retrying_dropped_logins(stop, [&] { return run_worker(host, stop, on_start); });
      reason = fmt::format("the worker ended with status {}", status);
    } catch (const std::exception& error) {
      reason = fmt::format("cannot start a worker on {}: {}", host.name, error.what());
    }
    if (stop.stop_requested()) return;
    if (!has_started) return note_failure(reason);

    const auto pause = backoff.pause_after(std::chrono::steady_clock::now() - begun);
    log(host, fmt::format("{}; trying again in {} s", reason, pause / std::chrono::seconds(1)));
    sleep_unless_stopped(stop, pause);
  }
}

// Gives its exit status.
int RemoteWorkers::run_worker(const ClusterFile::Host& host, const std::stop_token& stop,
                              FunctionRef<void(int)> on_start) {
  Logins::Turn turn = logins_.await_turn(HostAndPort::parse(host.address).host, stop);
  ChildProcess shell(shell_on(host.start, host.name), {ChildProcess::Streams::kCaptured});
  const std::stop_callback hang_up(stop, [&] { shell.hang_up(); });
  on_start(start(shell, host, std::move(turn)));
  while (const std::optional<std::string> line = shell.read_line()) log(host, *line);
  return shell.finish();
}

// Gives the port on which the worker listens.
int RemoteWorkers::start(ChildProcess& shell, const ClusterFile::Host& host,
                         Logins::Turn turn) const {
  constexpr int kWrongUsage = 2;
  shell.set_patience(options_.patience);
  shell.write(start_script(host, copy_));
  bool is_copying = false;
  bool has_key = false;
  std::string last_line;
  while (const std::optional<std::string> line = shell.read_line()) {
    const std::optional<std::string> address = text_after(LocalWorkers::kAnnouncement, *line);
    if (const std::optional<std::string> word = text_after(kWorkerAsksForKey, *line)) {
      turn.reset();
      shell.write(key_.sealed_for(*word) + '\n');
      has_key = true;
    } else if (const std::optional<std::string> file = text_after(kScriptAsks, *line)) {
      turn.reset();
      if (!std::exchange(is_copying, true)) log(host, "copying the program");
      send_file(shell, *file);
    } else if (address && has_key) {
      shell.set_patience({});
      return HostAndPort::parse(*address).port.value_or(0);
    } else {
      log(host, *line);
      last_line = *line;
    }
  }
  const int status = shell.finish();
  std::string reason = fmt::format("{} ended with status {}", host.start[0], status);
  if (!last_line.empty()) reason += ", after: " + last_line;
  if (status == kWrongUsage && !host.program.empty() && !has_key)
    reason += fmt::format("; is {} of the same release as this program?", host.program);
  if (turn) throw FailedLogin(reason, status, last_line);
  throw ClusterError("{}", reason);
}

void RemoteWorkers::send_file(const ChildProcess& shell, const std::string& path) const {
  if (copy_)
    for (const ProgramCopy::Folder* folder : {&copy_->libraries, &copy_->program})
      for (const ProgramCopy::File& file : folder->files)
        if (path == folder->name + '/' + file.name) return shell.write(file.content->text());
  throw ClusterError("it asked for {}, which is no part of the program", path);
}

void RemoteWorkers::note_start(ClusterFile::Host& host, int port) {
  const std::scoped_lock lock(mutex_);
  host.address = to_string(HostAndPort{HostAndPort::parse(host.address).host, port});
  ++started_;
  changed_.notify_all();
}

void RemoteWorkers::note_failure(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (failure_.empty()) failure_ = reason;
  changed_.notify_all();
}

void RemoteWorkers::log(const ClusterFile::Host& host, const std::string& line) const {
  const bool is_shared = std::ranges::count(hosts_, host.name, &ClusterFile::Host::name) > 1;
  options_.log(is_shared ? fmt::format("{}#{}", host.name, &host - hosts_.data()) : host.name,
               line);
}

}  // namespace troupe::core
