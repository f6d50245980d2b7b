#include "base/error.hpp"
#include "base/mapped_file.hpp"
#include "formats/checkpoint/gguf.hpp"
#include "formats/companion_file.hpp"
#include "formats/json_text.hpp"
#include "text/chat_template.hpp"
#include "text/text_folder.hpp"
#include "text/tokenizer/readers/json_value.hpp"

namespace troupe::core {
namespace {

namespace fs = std::filesystem;

using TemplatesByName = std::map<std::string, std::string, std::less<>>;

constexpr const char* kUsualName = "default";
constexpr const char* kNameForTools = "tool_use";

TemplatesByName templates_in_gguf(const Gguf& gguf) {
  TemplatesByName templates;
  for (const auto& [name, key] : {std::pair(kUsualName, "tokenizer.chat_template"),
                                  std::pair(kNameForTools, "tokenizer.chat_template.tool_use")})
    if (const Json source = gguf.value(key); source.is_string()) templates[name] = source;
  return templates;
}

TemplatesByName templates_in_jinja_files(const fs::path& folder) {
  TemplatesByName templates;
  for (const auto& [name, file] :
       {std::pair(kUsualName, "chat_template.jinja"),
        std::pair(kUsualName, "additional_chat_templates/default.jinja"),
        std::pair(kNameForTools, "additional_chat_templates/tool_use.jinja")}) {
    if (std::error_code missing; !fs::exists(fs::symlink_status(folder / file, missing))) continue;
    const MappedFile opened(folder / file);
    try {
      refuse_lfs_pointer(opened.text());
      templates[name] = json_text_of(opened.text());
    } catch (const Error& error) {
      throw error.within((folder / file).string());
    }
  }
  return templates;
}

// As one string, or as a list of names and templates.
TemplatesByName templates_in_json(const fs::path& path) {
  TemplatesByName templates;
  if (std::error_code missing; !fs::exists(path, missing)) return templates;
  try {
    const tokenization::JsonFile file(path);
    const auto given = file.root().find("chat_template");
    if (!given) return templates;
    if (given->is_string()) return {{kUsualName, std::string(given->string())}};
    given->for_each_item([&](tokenization::JsonValue entry) {
      templates[std::string(entry["name"].string())] = entry["template"].string();
    });
    return templates;
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

TemplatesByName templates_in_folder(const fs::path& folder) {
  TemplatesByName templates = templates_in_jinja_files(folder);
  for (const char* file : {"tokenizer_config.json", "chat_template.json"})
    if (!templates.contains(kUsualName)) templates.merge(templates_in_json(folder / file));
  return templates;
}

}  // namespace

ChatTemplateSources read_chat_templates(const fs::path& model) {
  const bool is_gguf = Gguf::is_one(model);
  const fs::path place = is_gguf ? model : text_folder_of(model);
  TemplatesByName templates = is_gguf ? templates_in_gguf(Gguf(place)) : templates_in_folder(place);
  if (!templates.contains(kUsualName))
    throw ModelError("{} has no chat template{}", place.string(),
                     templates.empty() ? "" : " named \"default\"");
  ChatTemplateSources sources{templates[kUsualName]};
  if (templates.contains(kNameForTools)) sources.for_tools = templates[kNameForTools];
  return sources;
}

}  // namespace troupe::core
