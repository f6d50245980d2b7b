#pragma once

#include <memory>
#include <optional>

#include "server/inference_protocol/signature.hpp"
#include "server/metrics.hpp"
#include "server/model_loader.hpp"
#include "server/turns.hpp"
#include "troupe/generator.hpp"

namespace troupe::server {

class LanguageModel;
class RowBatches;
class TextEncoder;

// A model on its workers, under its name. A decoder is placed for generation, and an encoder for
// text; only if someone also uses /infer is either placed a second time, as a plain model.
class ServedModel {
 public:
  struct Settings {
    std::string name;
    SessionOptions session;
    GeneratorOptions engine;  // if it is a decoder
    std::optional<int> concurrency;
  };

  ServedModel(const Model& model, const Settings& settings);
  ~ServedModel();

  // As it was given, which the signature's is too unless it is not UTF-8.
  const std::string& given_name() const { return given_name_; }
  const std::string& name() const { return signature_.name(); }
  const Model& model() const { return model_; }
  const Signature& signature() const { return signature_; }
  Metrics& metrics() { return metrics_; }
  Turns& turns() { return turns_; }

  // Each is null unless the model is of that kind.
  const std::optional<GeneratorOptions>& generation() const { return generation_; }
  const LanguageModel* language_model() const { return language_model_.get(); }
  TextEncoder* encoder() const { return encoder_.get(); }
  RowBatches* row_batches() const { return row_batches_.get(); }

  // These wait while the model is being placed, and throw if it cannot be.
  const Session& session(const Deadline& deadline) { return session_.await(deadline); }
  const Session& encoding_session(const Deadline& deadline) { return encoding_.await(deadline); }
  const Generator& generator(const Deadline& deadline) { return generator_.await(deadline); }

  // These are of the placement that decides whether the server is ready. The report asks workers,
  // and is empty until they have been reached.
  ModelLoader& loader();
  Report report() const;
  // As ModelLoader::stop().
  bool stop();

 private:
  int usual_concurrency() const;

  const Model model_;
  const std::string given_name_;
  const Signature signature_;
  const std::optional<GeneratorOptions> generation_;
  Metrics metrics_;
  const std::unique_ptr<const LanguageModel> language_model_;
  const std::unique_ptr<TextEncoder> encoder_;
  const std::unique_ptr<RowBatches> row_batches_;
  Turns turns_;
  Placed<Session> session_;
  Placed<Session> encoding_;
  Placed<Generator> generator_;
};

}  // namespace troupe::server
