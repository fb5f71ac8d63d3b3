#include "server/commands/root/start_engine.h"

#include <utility>

#include "server/commands/process/console.h"
#include "server/commands/root/inputs.h"

namespace bramble {
namespace {

// The root logs how loading goes, and a failure is reported by whoever catches it. That leaves the changes.
auto status_logger() {
  return [was_ready = false](const EngineStatus& status) mutable {
    if (status.state == EngineState::ready) log_info("ready");
    if (status.state == EngineState::regrouping && was_ready) log_warning(status.message);
    was_ready = status.state == EngineState::ready;
  };
}

}  // namespace

std::shared_ptr<Engine> start_engine(const Settings& settings, RootOptions root, Membership membership,
                                     std::optional<std::string> chat_template, const std::stop_token& stop) {
  root.group.is_elastic = membership == Membership::elastic;
  root.deployment.prefix_cache_bytes = settings.prefix_cache_bytes;
  ModelDescription model = open_chosen_model(settings, stop);
  if (membership == Membership::fixed) require_chat_model(model);
  return std::make_shared<Engine>(std::move(model),
                                  EngineOptions{.root = std::move(root),
                                                .other_models = listed_models(settings),
                                                .queue_depth = settings.max_queue,
                                                .speculates = settings.speculate,
                                                .prefix_disk_bytes = settings.prefix_disk_bytes,
                                                .chat_template = std::move(chat_template),
                                                .draft_model = open_draft_model(settings, stop),
                                                .on_status = status_logger()});
}

}  // namespace bramble
