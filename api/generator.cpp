#include "troupe/generator.hpp"

#include <nlohmann/json.hpp>

#include "api/bridge.hpp"
#include "api/chrome_trace.hpp"
#include "base/mapped_file.hpp"
#include "launcher/generation/token_source.hpp"

namespace troupe {
namespace {

std::optional<TokenIds> stop_ids_in(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  const auto config = nlohmann::json::parse(core::MappedFile::open(path)->text(), nullptr, false);
  if (!config.is_object()) throw core::InputError("{} is not a JSON object", path.string());
  const auto found = config.find("eos_token_id");
  if (found == config.end() || found->is_null()) return std::nullopt;
  TokenIds ids;
  // Iterating over a number visits it once.
  for (const nlohmann::json& id : *found) {
    if (!id.is_number_integer())
      throw core::InputError("the eos_token_id of {} is not an id or a list of ids", path.string());
    ids.push_back(id.get<int64_t>());
  }
  return ids;
}

}  // namespace

Generator::Generator(const Model& model, const SessionOptions& session,
                     const GeneratorOptions& options)
    : source_(core::guarded([&] {
        return std::make_shared<core::TokenSource>(
            core::Access::inner(model)->program, core::inner(session),
            core::GenerationLimits{options.max_context, options.streams});
      })),
      stop_ids_(options.stop_ids) {}

bool Generator::accepts(const Model& model) {
  try {
    core::Decoder::of(core::Access::inner(model)->program);
    return true;
  } catch (const core::Error&) {
    return false;
  }
}

TokenIds Generator::generate(const TokenIds& prompt, const GenerateOptions& options,
                             std::function<void(int64_t)> on_token) const {
  return core::guarded([&] {
    return source_->generate({prompt,
                              options.max_tokens,
                              {options.temperature, options.top_k, options.top_p, options.seed},
                              options.stop_ids.value_or(stop_ids_),
                              std::move(on_token)},
                             {options.timeout, options.stop});
  });
}

void Generator::prepare() const {
  core::guarded([&] { source_->prepare(); });
}

Report Generator::report() const {
  return core::guarded([&] { return core::outer(source_->report()); });
}

void Generator::write_trace(const std::filesystem::path& path) const {
  core::guarded([&] { core::write_chrome_trace(path, source_->take_trace()); });
}

TokenIds read_stop_ids(const std::filesystem::path& model_file) {
  return core::guarded([&] {
    const std::filesystem::path beside = model_file.parent_path();
    for (const std::filesystem::path& folder : {beside, beside / ".."})
      for (const char* name : {"generation_config.json", "config.json"})
        if (const auto ids = stop_ids_in(folder / name)) return *ids;
    return TokenIds();
  });
}

}  // namespace troupe
