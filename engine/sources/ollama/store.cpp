#include "engine/sources/ollama/store.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <vector>

#include "engine/io/file.h"
#include "engine/io/letter_case.h"
#include "engine/io/model_error.h"
#include "engine/io/parsing.h"
#include "engine/sources/hub/checksum.h"

namespace bramble::ollama {
namespace {

namespace fs = std::filesystem;

// Ollama 0.40 writes links to blobs in the first, and still reads the files in the second.
constexpr const char* manifest_trees[] = {"manifests-v2", "manifests"};
// Two names of the same registry.
constexpr const char* public_hosts[] = {"ollama.com", "registry.ollama.ai"};

std::vector<std::string> store_folders() {
  if (const std::string chosen = environment("OLLAMA_MODELS"); !chosen.empty()) return {chosen};
  return {environment("HOME") + "/.ollama/models", "/usr/share/ollama/.ollama/models"};
}

bool is_denied(const fs::path& path, int mode) {
  return ::access(path.c_str(), mode) != 0 && errno == EACCES;
}

// Names the folder or file that keeps this user from reading `path`, with the remedy.
std::optional<std::string> find_denial(const fs::path& path) {
  if (!is_denied(path, R_OK)) return std::nullopt;
  fs::path closed = fs::absolute(path);
  // Ends at the first path that can be seen. A link stands for its target.
  for (int links = 0; links < 8 && closed.has_relative_path() && is_denied(closed, F_OK);) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(closed, not_a_link);
    closed = not_a_link ? closed.parent_path() : (closed.parent_path() / target).lexically_normal();
    if (!not_a_link) ++links;
  }
  return fmt::format(
      "{0}: Permission denied, so Ollama's store cannot be read; allow it with `sudo chmod a+rX {0}`, or run "
      "Bramble as the user who owns it",
      closed.string());
}

// Sorted; empty if the folder cannot be listed.
std::vector<std::string> entries_of(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

// Each part takes the spelling of an entry that differs only in case, unless it exists as it is.
fs::path join_ignoring_case(fs::path path, const fs::path& relative) {
  for (const fs::path& part : relative) {
    const std::vector<std::string> names = entries_of(path);
    auto found = std::ranges::find(names, part.string());
    if (found == names.end()) found = std::ranges::find(names, lower_case(part.string()), lower_case);
    path /= found == names.end() ? part.string() : *found;
  }
  return path;
}

struct ModelName {
  std::string host;  // empty if none was given
  fs::path path;     // NAMESPACE/NAME/TAG
};

ModelName parse_model_name(std::string_view text) {
  std::string path(text);
  if (const size_t scheme = path.find("://"); scheme != std::string::npos) path.erase(0, scheme + 3);
  const size_t colon = path.find(':', path.rfind('/') + 1);
  path = colon == std::string::npos ? path + "/latest" : path.replace(colon, 1, "/");
  const auto slashes = std::ranges::count(path, '/');
  if (!is_contained_path(path) || slashes > 3) {
    throw ModelError(fmt::format("expected ollama:NAME[:TAG], found {}", quote(text)));
  }
  if (slashes < 3) return {"", slashes == 1 ? "library/" + path : path};
  return {lower_case(path.substr(0, path.find('/'))), path.substr(path.find('/') + 1)};
}

// The folders of hosts that may hold the model, relative to the store, the likeliest first.
std::vector<fs::path> host_folders(const fs::path& store, const std::string& host) {
  std::vector<fs::path> folders;
  const bool is_public = host.empty() || std::ranges::find(public_hosts, host) != std::end(public_hosts);
  for (const fs::path tree : manifest_trees) {
    if (is_public) {
      for (const char* name : public_hosts) folders.push_back(tree / name);
      continue;
    }
    folders.push_back(tree / host);
    if (const size_t colon = host.find(':'); colon != std::string::npos) {
      folders.push_back(tree / std::string(host).replace(colon, 1, "%3A"));
    }
  }
  if (!host.empty()) return folders;
  for (const fs::path tree : manifest_trees) {
    for (const std::string& other : entries_of(store / tree)) folders.push_back(tree / other);
  }
  return folders;
}

// `parts` are the host, the namespace, the name and the tag.
std::string shown_name(const std::vector<std::string>& parts) {
  std::string host = parts[0];
  const std::string name = parts[2] + ":" + parts[3];
  if (std::ranges::find(public_hosts, host) != std::end(public_hosts)) {
    return parts[1] == "library" ? name : parts[1] + "/" + name;
  }
  if (const size_t colon = host.find("%3A"); colon != std::string::npos) host.replace(colon, 3, ":");
  return fmt::format("{}/{}/{}", host, parts[1], name);
}

void collect_names(const fs::path& folder, std::vector<std::string> parts, StoredNames& found) {
  if (const std::optional<std::string> denial = find_denial(folder)) found.denials.insert(*denial);
  parts.emplace_back();
  for (const std::string& entry : entries_of(folder)) {
    if (entry.starts_with('.')) continue;
    parts.back() = entry;
    if (parts.size() < 4) {
      collect_names(folder / entry, parts, found);
    } else if (!is_folder(folder / entry)) {
      found.names.insert(shown_name(parts));
    }
  }
}

}  // namespace

StoredNames stored_names() {
  StoredNames found;
  for (const fs::path store : store_folders()) {
    for (const char* tree : manifest_trees) collect_names(store / tree, {}, found);
  }
  return found;
}

StoredManifest find_manifest(std::string_view name) {
  const ModelName wanted = parse_model_name(name);
  std::optional<std::string> obstacle;
  for (const fs::path store : store_folders()) {
    for (const fs::path& host : host_folders(store, wanted.host)) {
      const fs::path path = join_ignoring_case(store, host / wanted.path);
      const std::optional<std::string> denial = find_denial(path);
      if (!denial && is_file(path)) return {store, path};
      if (!obstacle) obstacle = denial;
      if (std::error_code absent; !obstacle && fs::is_symlink(path, absent)) {
        obstacle = fmt::format("{}: the blob that it links to is missing; run `ollama pull {}` again",
                               path.string(), name);
      }
    }
  }
  throw ModelError(obstacle.value_or(fmt::format(
      "found no Ollama model {0} in {1}; run `ollama pull {0}`, or set OLLAMA_MODELS to its store", name,
      fmt::join(store_folders(), " or "))));
}

fs::path blob_path(const fs::path& store, const std::string& digest) {
  constexpr size_t prefix_size = std::string_view("sha256:").size();
  const std::string text = lower_case(digest);
  if (!(text.starts_with("sha256:") || text.starts_with("sha256-")) ||
      !hub::is_hex(text.substr(prefix_size), 64)) {
    refuse("expected a digest of 64 hex digits, found {}", quote(digest));
  }
  fs::path blob = store / "blobs" / ("sha256-" + text.substr(prefix_size));
  if (const std::optional<std::string> denial = find_denial(blob)) throw ModelError(*denial);
  return blob;
}

}  // namespace bramble::ollama
