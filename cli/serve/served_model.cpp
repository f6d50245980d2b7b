#include "cli/serve/served_model.hpp"

namespace troupe::cli {
namespace {

bool uses_remote_workers(const SessionOptions& options) {
  return !options.workers.empty() || !options.cluster.empty();
}

}  // namespace

ServedModel::ServedModel(const Model& model, const SessionOptions& session,
                         std::optional<GeneratorOptions> generation)
    : model_(model),
      options_(session),
      generation_(std::move(generation)),
      session_keeper_(
          [this] {
            if (!session_) session_.emplace(model_, options_);
            session_->prepare();
          },
          uses_remote_workers(session)),
      generator_keeper_(
          [this] {
            if (!generator_) generator_.emplace(model_, options_, *generation_);
            generator_->prepare();
          },
          uses_remote_workers(session)) {}

const Session& ServedModel::session(const Deadline& deadline) {
  session_keeper_.await(deadline);
  return *session_;
}

const Generator& ServedModel::generator(const Deadline& deadline) {
  generator_keeper_.await(deadline);
  return *generator_;
}

}  // namespace troupe::cli
