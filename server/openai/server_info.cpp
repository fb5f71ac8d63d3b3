#include "server/openai/server_info.h"

#include <nlohmann/json.hpp>

#include "server/openai/json_text.h"

namespace bramble {

std::string model_list(const std::string& name, int64_t created) {
  const Json model{{"id", name}, {"object", "model"}, {"created", created}, {"owned_by", "bramble"}};
  return print_json({{"object", "list"}, {"data", Json::array({model})}});
}

std::string health_report(const QueueLoad& load) {
  return print_json({{"status", "ok"}, {"running", load.running}, {"waiting", load.waiting}});
}

}  // namespace bramble
