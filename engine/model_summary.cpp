#include "engine/model_summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "engine/cluster/loading/model_id.h"

namespace bramble {

ModelSummary summarize(const HostedModel& hosted) {
  const ModelDescription& model = hosted.description;
  ModelSummary summary{
      .name = model.name,
      .kind = hosted.kind,
      .family = model.keys.architecture,
      .digest = identify(model).file_name(),
      .width = model.spec.width,
      .trained_context = hosted.passages ? hosted.passages->max_tokens() : model.spec.trained_context,
      .sampling = model.sampling,
      .chat_template = hosted.can_chat() ? hosted.chat_format().template_source() : "",
      .may_reason = hosted.can_chat() && hosted.chat_format().may_reason(),
      .can_infill = hosted.can_infill()};
  std::map<WeightType, uint64_t> counts;
  std::set<std::pair<const File*, uint64_t>> tied;
  for (const auto& [id, tensor] : model.tensors) {
    const bool may_be_tied = id.role == Role::embedding || id.role == Role::output;
    if (may_be_tied && !tied.emplace(tensor.file.get(), tensor.offset).second) continue;
    const uint64_t count = uint64_t{tensor.shape.rows} * tensor.shape.columns;
    counts[tensor.type] += count;
    summary.parameters += count;
    summary.bytes += file_bytes(tensor.type, count);
  }
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  if (commonest != counts.end()) summary.weight_type = type_info(commonest->first).name;
  return summary;
}

}  // namespace bramble
