#pragma once

#include <optional>

#include "server/model_loader.hpp"
#include "troupe/generator.hpp"

namespace troupe::server {

// The model on its workers. A decoder is placed for generation; only if someone also asks /infer
// for a single step of it is it placed a second time, as a plain model.
class ServedModel {
 public:
  // `generation` is for a decoder, and nothing for any other model.
  ServedModel(const Model& model, const SessionOptions& session,
              std::optional<GeneratorOptions> generation);

  const std::optional<GeneratorOptions>& generation() const { return generation_; }

  const Model& model() const { return model_; }
  const std::filesystem::path& file() const;

  // These wait while the model is being placed, and throw if it cannot be.
  const Session& session(const Deadline& deadline);
  const Generator& generator(const Deadline& deadline);

  // The one that decides whether the server is ready.
  ModelLoader& loader() { return generation_ ? generator_loader_ : session_loader_; }
  // As ModelLoader::stop().
  bool stop() { return session_loader_.stop() && generator_loader_.stop(); }

 private:
  const Model model_;
  const SessionOptions options_;
  const std::optional<GeneratorOptions> generation_;
  std::optional<Session> session_;
  std::optional<Generator> generator_;
  ModelLoader session_loader_;
  ModelLoader generator_loader_;
};

}  // namespace troupe::server
