#include "server/api/ollama/routes.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/model_summary.h"
#include "server/api/answer_parts.h"
#include "server/api/service.h"
#include "server/http/call.h"

namespace bramble::ollama {
namespace {

// Clients refuse a server that seems too old. This release of Ollama has the routes and fields that are here.
constexpr const char* matching_version = "0.14.0";
// What Ollama says of a model that it keeps loaded for good.
constexpr int64_t three_centuries = int64_t{300} * 365 * 24 * 3600;

std::string parameter_size(uint64_t count) {
  const auto value = static_cast<double>(count);
  return value < 1e9 ? fmt::format("{:.0f}M", value / 1e6) : fmt::format("{:.1f}B", value / 1e9);
}

Json details_of(const ModelSummary& summary) {
  return {{"parent_model", ""},
          {"format", "gguf"},
          {"family", summary.family},
          {"families", Json::array({summary.family})},
          {"parameter_size", parameter_size(summary.parameters)},
          {"quantization_level", summary.weight_type}};
}

Json model_entry(const ModelSummary& summary) {
  return {{"name", summary.name},
          {"model", summary.name},
          {"size", summary.bytes},
          {"digest", summary.digest},
          {"details", details_of(summary)}};
}

Json capabilities_of(const HostedModel& model) {
  Json all = Json::array({"completion"});
  if (model.can_chat()) all.push_back("tools");
  if (model.can_chat() && model.chat_format().may_reason()) all.push_back("thinking");
  if (model.can_infill()) all.push_back("insert");
  return all;
}

std::string parameter_lines(const SamplingSettings& sampling, size_t context) {
  return fmt::format("num_ctx {}\ntemperature {}\ntop_k {}\ntop_p {}\nmin_p {}\nrepeat_penalty {}", context,
                     sampling.temperature, sampling.top_k, sampling.top_p, sampling.min_p,
                     sampling.repeat_penalty);
}

}  // namespace

void tags(Call& call, Service& service) {
  Json entry = model_entry(summarize(service.engine()->model().description));
  entry["modified_at"] = utc_time(service.start_time());
  call.answer(print_json({{"models", Json::array({entry})}}));
}

void running_models(Call& call, Service& service) {
  const std::shared_ptr<Engine> engine = service.engine();
  Json entry = model_entry(summarize(engine->model().description));
  entry.update({{"expires_at", utc_time(service.start_time() + three_centuries)},
                {"size_vram", 0},
                {"context_length", engine->model().context.load()}});
  call.answer(print_json({{"models", Json::array({entry})}}));
}

void version(Call& call, Service& /*service*/) {
  call.answer(print_json({{"version", matching_version}, {"bramble_version", BRAMBLE_VERSION}}));
}

void refuse_change(Call& /*call*/, Service& /*service*/) {
  throw ApiError(400,
                 "clients cannot change Bramble's models; name them in the server's settings, and see "
                 "/api/tags for those that it has",
                 "", "unsupported_route");
}

std::string show(const ParsedRequest& parsed) {
  const HostedModel& model = parsed.model;
  const ModelSummary summary = summarize(model.description);
  // Clients size their prompts by it, so it is what the server holds rather than what the model could.
  const size_t context = model.context > 0 ? model.context.load() : summary.trained_context;
  return print_json(
      {{"modelfile", ""},
       {"parameters", parameter_lines(advised_settings(parsed.defaults.sampling, model.sampling), context)},
       {"template", model.can_chat() ? model.chat_format().template_source() : ""},
       {"system", parsed.defaults.system},
       {"details", details_of(summary)},
       {"model_info",
        {{"general.architecture", summary.family},
         {"general.basename", summary.name},
         {"general.parameter_count", summary.parameters},
         {summary.family + ".context_length", context},
         {summary.family + ".embedding_length", summary.width}}},
       {"capabilities", capabilities_of(model)}});
}

std::string error_object(const ApiError& error) {
  return print_json({{"error", error.what()}});
}

}  // namespace bramble::ollama
