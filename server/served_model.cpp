#include "server/served_model.hpp"

#include <iostream>
#include <system_error>

#include <sys/mman.h>
#include <unistd.h>

#include "api/bridge.hpp"

namespace troupe::server {
namespace {

bool uses_remote_workers(const SessionOptions& options) {
  return !options.workers.empty() || !options.cluster.empty();
}

// Each attempt to place the model reads the key, and standard input gives it only once. The copy is
// a file in memory, which lasts as long as the process.
SessionOptions with_lasting_key(SessionOptions options) {
  if (options.key != "-") return options;
  std::string line;
  std::getline(std::cin, line);
  const int file = memfd_create("key", MFD_CLOEXEC);
  if (file < 0 || write(file, line.data(), line.size()) != std::ssize(line))
    throw std::system_error(errno, std::generic_category(), "cannot keep the key");
  options.key = fmt::format("/proc/self/fd/{}", file);
  return options;
}

void announce(const Generator& generator) {
  const std::string line =
      fmt::format("generating {}, with a context of {} tokens\n",
                  generator.runs_in_steps() ? "in steps" : "as a loop", generator.max_context());
  // Whoever started the server may have stopped reading.
  if (std::fputs(line.c_str(), stdout) != EOF) std::fflush(stdout);
}

}  // namespace

ServedModel::ServedModel(const Model& model, const SessionOptions& session,
                         std::optional<GeneratorOptions> generation)
    : model_(model),
      options_(with_lasting_key(session)),
      generation_(std::move(generation)),
      session_loader_(
          [this] {
            if (!session_) session_.emplace(model_, options_);
            session_->prepare();
          },
          uses_remote_workers(session)),
      generator_loader_(
          [this] {
            if (!generator_) announce(generator_.emplace(model_, options_, *generation_));
            generator_->prepare();
          },
          uses_remote_workers(session)) {}

const std::filesystem::path& ServedModel::file() const {
  return core::Access::inner(model_)->file;
}

const Session& ServedModel::session(const Deadline& deadline) {
  session_loader_.await(deadline);
  return *session_;
}

const Generator& ServedModel::generator(const Deadline& deadline) {
  generator_loader_.await(deadline);
  return *generator_;
}

}  // namespace troupe::server
