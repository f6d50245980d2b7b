#include "views/inspection_text.hpp"

#include <fmt/format.h>

#include "base/quantity.hpp"

namespace troupe::core {
namespace {

std::string operators_text(const Json& json) {
  std::string text = "operators\n";
  for (const Json& op : json["operators"])
    text += fmt::format("  {:>6} {}{}\n", op["count"].get<int64_t>(), shown(op["name"]),
                        op["supported"] ? "" : " (unsupported)");
  text += fmt::format("parameters  {} ({})\n", json["parameters"].get<int64_t>(),
                      quantity(json["weight_bytes"], "B"));
  return text;
}

std::string text_settings_text(const Json& settings) {
  std::string text =
      fmt::format("text        at most {} tokens{}\n", to_line(settings["longest_input"]),
                  settings["lower_case"] ? ", in lower case" : "");
  for (const auto& [name, prompt] : settings["prompts"].items())
    if (!shown(prompt).empty())
      text += fmt::format("prompt      {}: \"{}\"{}\n", printable(name), shown(prompt),
                          settings["default_prompt"] == name ? " (the default)" : "");
  if (const Json& activation = settings["score_activation"]; !activation.is_null())
    text += fmt::format("scores      {}(logits)\n", shown(activation));
  return text;
}

}  // namespace

std::string inspection_text(const Json& json) {
  std::string text;
  for (const char* side : {"inputs", "outputs"}) {
    text += fmt::format("{}\n", side);
    for (const Json& port : json[side])
      text += fmt::format("  {}: {}{}\n", shown(port["name"]), shown(port["type"]),
                          port.value("has_default", false) ? " (has a default)" : "");
  }
  if (json.contains("operators")) text += operators_text(json);
  text += fmt::format("arithmetic  {}, with each branch and loop body counted once\n",
                      quantity(json["flops"], "FLOP"));
  text += fmt::format("memory      about {}\n", quantity(json["memory_bytes"], "B"));
  if (!json["assumed_shapes"].empty()) {
    text += "assuming   ";
    for (const Json& assumed : json["assumed_shapes"]) text += " " + shown(assumed);
    text += "\n";
  }
  for (const Json& warning : json["warnings"]) text += "warning: " + shown(warning) + "\n";
  return text;
}

std::string checkpoint_text(const Json& json) {
  std::vector<std::string> types;
  for (const Json& type : json["types"]) types.push_back(shown(type));
  const Json& context = json["context"];
  return fmt::format("family      {}\n", shown(json["family"])) +
         fmt::format("format      {} ({})\n", shown(json["format"]), fmt::join(types, ", ")) +
         fmt::format("parameters  {} ({})\n", json["parameters"].get<int64_t>(),
                     quantity(json["weight_bytes"], "B")) +
         fmt::format("layers      {}\n", json["layers"].get<int64_t>()) +
         fmt::format("vocabulary  {}\n", json["vocabulary"].get<int64_t>()) +
         fmt::format("context     {}\n", context.is_null() ? "not stated" : to_line(context)) +
         (json.contains("text") ? text_settings_text(json["text"]) : "");
}

}  // namespace troupe::core
