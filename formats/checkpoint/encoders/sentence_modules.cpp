#include "formats/checkpoint/encoders/sentence_modules.hpp"

#include <algorithm>

#include "formats/checkpoint/encoders/settings_file.hpp"
#include "formats/checkpoint/encoders/torch_activation.hpp"
#include "formats/checkpoint/safetensors.hpp"
#include "formats/companion_file.hpp"

namespace troupe::core {
namespace {

struct PoolingName {
  Pooling pooling;
  const char* mode;
  const char* old_flag;
};

constexpr PoolingName kPoolingNames[] = {
    {Pooling::kFirst, "cls", "pooling_mode_cls_token"},
    {Pooling::kMaximum, "max", "pooling_mode_max_tokens"},
    {Pooling::kMean, "mean", "pooling_mode_mean_tokens"},
    {Pooling::kSumOverRoot, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {Pooling::kWeightedMean, "weightedmean", "pooling_mode_weightedmean_tokens"},
    {Pooling::kLast, "lasttoken", "pooling_mode_lasttoken"}};

template <class Matches>
Pooling pooling_named(const Config& config, const std::string& setting, const Matches& matches) {
  const auto* found = std::ranges::find_if(kPoolingNames, matches);
  if (found == std::end(kPoolingNames)) config.refuse(setting);
  return found->pooling;
}

std::vector<Pooling> poolings_by_mode(const Config& config) {
  std::vector<Pooling> poolings;
  // Iterating over a string visits it once.
  for (const Json& mode : config["pooling_mode"])
    poolings.push_back(pooling_named(Config("pooling_mode", mode), "pooling_mode",
                                     [&](const PoolingName& name) { return mode == name.mode; }));
  if (poolings.empty() || poolings.size() > std::size(kPoolingNames)) config.refuse("pooling_mode");
  return poolings;
}

std::vector<Pooling> poolings_by_old_flags(const Config& config) {
  std::vector<Pooling> poolings;
  for (const auto& item : config.json().items()) {
    const std::string& flag = item.key();
    if (flag.starts_with("pooling_mode_") && config.flag(flag))
      poolings.push_back(pooling_named(
          config, flag, [&](const PoolingName& name) { return flag == name.old_flag; }));
  }
  std::ranges::sort(poolings);
  return poolings.empty() ? std::vector{Pooling::kMean} : poolings;
}

class ModuleReader {
 public:
  ModuleReader(std::filesystem::path model_file, TensorList& list)
      : model_file_(std::move(model_file)), list_(list) {}

  // The classes have moved between that library's packages, and kept their names.
  void read(const Config& module, bool is_first) {
    const std::string type = module.text("type");
    const std::string folder = module.text("path", "");
    const auto is = [&](std::string_view name) {
      return type.starts_with("sentence_transformers.") && type.substr(type.rfind('.') + 1) == name;
    };
    const bool is_pooled = !modules_.poolings.empty();
    if (is_first && is("Transformer")) {
      if (!folder.empty() && folder != ".") module.refuse("path");
    } else if (!is_first && !is_pooled && is("Pooling")) {
      read_pooling(folder);
    } else if (is_pooled && is("Dense")) {
      read_dense(folder);
    } else if (is_pooled && is("Normalize")) {
      modules_.steps.emplace_back(NormalizeModule());
    } else {
      throw ModelError(
          "it is not supported, or not in this place\n"
          "  hint: the modules are Transformer, Pooling, and then any of Dense and Normalize");
    }
  }

  SentenceModules finish() && { return std::move(modules_); }

 private:
  std::filesystem::path file_of(const std::string& folder, const char* name) {
    const std::filesystem::path location = std::filesystem::path(folder) / name;
    return list_.files.emplace_back(open_companion(model_file_, location, "file")->path());
  }

  void read_pooling(const std::string& folder) {
    const Config config(read_config(file_of(folder, "config.json")));
    // The program is not told where a prompt ends.
    config.expect("include_prompt", true);
    modules_.poolings =
        config.has("pooling_mode") ? poolings_by_mode(config) : poolings_by_old_flags(config);
  }

  void read_dense(const std::string& folder) {
    const Config config(read_config(file_of(folder, "config.json")));
    config.expect("module_input_name", "sentence_embedding");
    config.expect("module_output_name", "sentence_embedding");
    config.expect("use_residual", false);
    const std::string activation = "activation_function";
    modules_.steps.emplace_back(DenseModule{
        .folder = folder,
        .outputs = config.size("out_features"),
        .has_bias = config.flag("bias", true),
        .activation = {config.has(activation) ? torch_activation_in(config, activation) : "Tanh"}});
    for (auto& [name, tensor] : read_safetensors(file_of(folder, "model.safetensors")).tensors)
      list_.tensors.emplace(fmt::format("{}.{}", folder, name), std::move(tensor));
  }

  std::filesystem::path model_file_;
  TensorList& list_;
  SentenceModules modules_;
};

Json listed_modules(const std::filesystem::path& file) {
  constexpr size_t kMostModules = 64;
  try {
    Json modules = read_json_file(file);
    if (modules.is_object()) throw ModelError("it is not a list");
    if (modules.size() > kMostModules)
      throw LimitError("it may have at most {} modules", kMostModules);
    return modules;
  } catch (const Error& error) {
    throw error.within(file.filename().string());
  }
}

}  // namespace

int64_t SentenceModules::width(int64_t token_width) const {
  int64_t columns = std::ssize(poolings) * token_width;
  for (const auto& step : steps)
    if (const auto* dense = std::get_if<DenseModule>(&step)) columns = dense->outputs;
  return kept_columns == 0 ? columns : std::min(columns, kept_columns);
}

std::optional<SentenceModules> read_sentence_modules(const std::filesystem::path& model_file,
                                                     TensorList& list) {
  const std::filesystem::path folder = model_file.parent_path();
  const Json listed = listed_modules(folder / "modules.json");
  if (listed.is_null()) return std::nullopt;
  list.files.push_back(folder / "modules.json");
  ModuleReader reader(model_file, list);
  for (const Json& entry : listed) {
    const Config module(entry);
    try {
      reader.read(module, &entry == &listed.front());
    } catch (const Error& error) {
      throw error.within(
          fmt::format("module {} of modules.json", printable(to_line(module["type"]))));
    }
  }
  SentenceModules modules = std::move(reader).finish();
  if (modules.poolings.empty()) return std::nullopt;
  modules.kept_columns =
      with_settings_of(folder / "config_sentence_transformers.json",
                       [](const Config& config) { return config.size("truncate_dim", 0); });
  return modules;
}

}  // namespace troupe::core
