// The models that a server offers: their names, which of them a request means, and opening them on demand.
// A model's slot is its place in the list, where the default is first.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/hosted_model.h"
#include "engine/model_summary.h"

namespace bramble {

// A model that the settings list.
struct ListedModel {
  std::string name;
  bool needs_download = false;
  std::function<ModelDescription(const std::stop_token&)> open;
};

enum class ModelState { unloaded, loading, loaded, failed };

struct CatalogEntry {
  ModelSummary summary;  // until it is downloaded, only its name and the kind which that suggests
  ModelState state = ModelState::unloaded;
  std::string problem;  // if it has failed
  size_t context = 0;   // 0 until first loaded
};

// Thread-safe.
class ModelCatalog {
 public:
  // Reads the headers of the others that are on this machine. One that cannot be opened is logged, and tried
  // again whenever it is asked for.
  ModelCatalog(std::unique_ptr<HostedModel> first, std::vector<ListedModel> others);
  ~ModelCatalog();

  size_t size() const { return slots_.size(); }
  CatalogEntry entry(size_t slot) const;
  std::vector<CatalogEntry> entries() const;

  // By its id, or by that without its owner or its tag, in any case.
  std::optional<size_t> find(std::string_view name) const;
  // One that could not be opened at the start counts only if there is no other.
  std::optional<size_t> first_of(ModelKind kind) const;

  // Null until it is open; from then on it lasts as long as the catalog.
  HostedModel* model(size_t slot) const;
  // Opens, and if need be downloads it, in the background. The future throws ModelUnavailable.
  std::shared_future<void> open(size_t slot);

  // For the engine, as it loads and frees weights.
  void set_state(size_t slot, ModelState state, const std::string& problem = "");

 private:
  struct Slot {
    ListedModel listed;
    CatalogEntry entry;
    std::unique_ptr<HostedModel> model;
    std::shared_future<void> opening;
    bool failed_at_start = false;
  };

  void add(ListedModel listed);
  void open_now(size_t slot);

  std::stop_source closing_;
  mutable std::mutex mutex_;
  std::vector<Slot> slots_;
};

}  // namespace bramble
