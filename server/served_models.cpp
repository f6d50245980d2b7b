#include "server/served_models.hpp"

#include <iostream>
#include <system_error>

#include <sys/mman.h>
#include <unistd.h>

namespace troupe::server {
namespace {

// Each attempt to place a model reads the key, and standard input gives it only once. The copy is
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

bool has_input(const Model& model, const std::string& name) {
  return !model.only_generates() && std::ranges::count(model.inputs(), name, &Port::name) > 0;
}

// A shape that is for no model stays, for the error that it then causes.
InputShapes shapes_for(const Model& model, const std::vector<Model>& all, InputShapes shapes) {
  std::erase_if(shapes, [&](const auto& shape) {
    const auto has_it = [&](const Model& each) { return has_input(each, shape.first); };
    return !has_it(model) && std::ranges::any_of(all, has_it);
  });
  return shapes;
}

}  // namespace

ServedModels::ServedModels(const std::vector<NamedModel>& files, const SessionOptions& session,
                           const GeneratorOptions& engine, std::optional<int> concurrency) {
  if (files.size() > 1 && !session.pins.empty())
    throw std::runtime_error("--pin is for a server of one model");
  std::vector<Model> loaded;
  loaded.reserve(files.size());
  for (const NamedModel& each : files) loaded.push_back(Model::load(each.file));
  if ((engine.draft || !engine.kv_cache.empty()) &&
      std::ranges::none_of(loaded, Generator::accepts))
    throw std::runtime_error("--draft and --kv-cache are for a decoder, and the model is none");

  std::vector<SessionOptions> shared = share_workers(loaded, with_lasting_key(session));
  for (size_t i = 0; i < files.size(); ++i) {
    shared[i].shapes = shapes_for(loaded[i], loaded, session.shapes);
    const ServedModel& model = models_.emplace_back(
        loaded[i], ServedModel::Settings{files[i].name, shared[i], engine, concurrency});
    if (&named(model.name()) != &model)
      throw std::runtime_error(fmt::format(
          "two models are called \"{}\"\n  hint: give --name for each model", model.name()));
  }
}

ServedModel& ServedModels::named(const std::optional<std::string>& name) {
  if (!name && only() != nullptr) return *only();
  if (!name)
    throw bad_request(R"("model" is missing; the server has {})", fmt::join(names(), ", "))
        .about("model", "missing_required_parameter");
  const auto found = std::ranges::find(models_, *name, &ServedModel::name);
  if (found == models_.end())
    throw Refusal(Status::kNotFound, R"(there is no model "{}"; the server has {})", *name,
                  fmt::join(names(), ", "))
        .about("model", "model_not_found");
  return *found;
}

// One name may be the start of another, and then the longer counts.
std::pair<Route, ServedModel*> ServedModels::route_of(std::string_view path) {
  std::pair<Route, ServedModel*> best = {route_of_server(path), nullptr};
  for (ServedModel& model : models_) {
    if (best.second != nullptr && best.second->name().size() > model.name().size()) continue;
    for (const std::string& name : {std::cref(model.given_name()), std::cref(model.name())})
      if (const Route route = route_of_model(path, name); route != Route::kUnknown)
        best = {route, &model};
  }
  return best;
}

std::vector<std::string> ServedModels::names() const {
  std::vector<std::string> names;
  std::ranges::transform(models_, std::back_inserter(names), &ServedModel::name);
  return names;
}

int ServedModels::most_turns() {
  int turns = 0;
  for (ServedModel& model : models_) turns += model.turns().most();
  return turns;
}

std::optional<std::string> ServedModels::obstacle() {
  for (ServedModel& model : models_)
    if (std::optional<std::string> reason = obstacle_of(model)) return reason;
  return std::nullopt;
}

std::optional<std::string> ServedModels::fatal_obstacle() {
  for (ServedModel& model : models_)
    if (model.loader().has_given_up()) return obstacle_of(model);
  return std::nullopt;
}

std::optional<std::string> ServedModels::obstacle_of(ServedModel& model) {
  const std::optional<std::string> reason = model.loader().obstacle();
  return reason && only() == nullptr ? fmt::format("{}: {}", model.name(), *reason) : reason;
}

}  // namespace troupe::server
