#include "server/openai/server_info.h"

#include <nlohmann/json.hpp>

#include "server/openai/json_text.h"

namespace bramble {
namespace {

Json model_object(const std::string& name, int64_t created) {
  return {{"id", name}, {"object", "model"}, {"created", created}, {"owned_by", "bramble"}};
}

}  // namespace

std::string model_list(const std::string& name, int64_t created) {
  return print_json({{"object", "list"}, {"data", Json::array({model_object(name, created)})}});
}

std::string model_entry(const std::string& name, int64_t created) {
  return print_json(model_object(name, created));
}

std::string health_report(const QueueLoad& load) {
  return print_json({{"status", "ok"}, {"running", load.running}, {"waiting", load.waiting}});
}

}  // namespace bramble
