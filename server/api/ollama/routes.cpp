#include "server/api/ollama/routes.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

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

// Ollama's own client takes the first twelve digits for granted, also of a model that is yet to be
// downloaded.
std::string digest_of(const ModelSummary& summary) {
  if (!summary.digest.empty()) return summary.digest;
  return fmt::format("{0:016x}{0:016x}", std::hash<std::string>()(summary.name));
}

Json model_entry(const ModelSummary& summary) {
  return {{"name", summary.name},
          {"model", summary.name},
          {"size", summary.bytes},
          {"digest", digest_of(summary)},
          {"details", details_of(summary)}};
}

Json capabilities_of(const ModelSummary& summary) {
  if (summary.kind != ModelKind::chat) {
    return Json::array({summary.kind == ModelKind::embedding ? "embedding" : "reranking"});
  }
  Json all = Json::array({"completion", "tools"});
  if (summary.may_reason) all.push_back("thinking");
  if (summary.can_infill) all.push_back("insert");
  return all;
}

std::string parameter_lines(const SamplingSettings& sampling) {
  return fmt::format("temperature {}\ntop_k {}\ntop_p {}\nmin_p {}\nrepeat_penalty {}", sampling.temperature,
                     sampling.top_k, sampling.top_p, sampling.min_p, sampling.repeat_penalty);
}

Json shown_entry(const CatalogEntry& entry) {
  const ModelSummary& summary = entry.summary;
  // Clients size their prompts by it, so it is what the server holds rather than what the model could.
  const size_t context = entry.context > 0 ? entry.context : summary.trained_context;
  Json info{{"general.architecture", summary.family},
            {"general.basename", summary.name},
            {"general.parameter_count", summary.parameters}};
  if (!summary.family.empty()) {
    info[summary.family + ".context_length"] = context;
    info[summary.family + ".embedding_length"] = summary.width;
  }
  return {{"modelfile", ""},
          {"details", details_of(summary)},
          {"model_info", std::move(info)},
          {"capabilities", capabilities_of(summary)}};
}

}  // namespace

void tags(Call& call, Service& service) {
  Json all = Json::array();
  for (const CatalogEntry& entry : service.engine()->catalog().entries()) {
    all.push_back(model_entry(entry.summary));
    all.back()["modified_at"] = utc_time(service.start_time());
  }
  call.answer(print_json({{"models", all}}));
}

void running_models(Call& call, Service& service) {
  const ClusterStatus cluster = service.engine()->cluster();
  uint64_t on_gpus = 0;
  for (const NodeReport& node : cluster.nodes) on_gpus += node.gpu_weight_bytes;
  Json all = Json::array();
  const std::vector<CatalogEntry> entries = service.engine()->catalog().entries();
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    const CatalogEntry& entry = entries[slot];
    if (entry.state != ModelState::loaded) continue;
    all.push_back(model_entry(entry.summary));
    all.back().update({{"expires_at", utc_time(service.start_time() + three_centuries)},
                       {"size_vram", slot == cluster.slot ? on_gpus : 0},
                       {"context_length", entry.context}});
  }
  call.answer(print_json({{"models", all}}));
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

// Clients ask this of every model that is listed, so it opens and downloads none.
void show(Call& call, Service& service) {
  const std::string text = call.read_body();
  const auto turn = service.wait_for_turn();
  const Json json = parse_json(text);
  const Field body(json);
  const std::shared_ptr<Engine> engine = service.engine();
  const size_t slot = engine->catalog().find(body["model"].string_or(body["name"].string_or(""))).value_or(0);
  const CatalogEntry entry = engine->catalog().entry(slot);
  Json shown = shown_entry(entry);
  if (entry.summary.kind == ModelKind::chat) {
    const SamplingSettings sampling = advised_settings(entry.summary.sampling);
    shown["parameters"] = parameter_lines(advised_settings(service.defaults().sampling, sampling));
    shown["template"] = entry.summary.chat_template;
    shown["system"] = service.defaults().system;
  }
  call.answer(print_json(shown));
}

std::string error_object(const ApiError& error) {
  return print_json({{"error", error.what()}});
}

}  // namespace bramble::ollama
