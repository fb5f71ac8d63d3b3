// From a setting's text to its value. All throw std::invalid_argument, saying what was expected and found.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/cluster/gpu_choice.h"
#include "engine/kernels/weight_type.h"
#include "net/address.h"
#include "net/cluster_key.h"

namespace bramble {

// These ignore white space around the text, such as the carriage return of an environment file.
uint64_t parse_integer(std::string_view text, uint64_t min, uint64_t max);
std::vector<size_t> parse_integers(std::string_view text, uint64_t min, uint64_t max);
float parse_number(std::string_view text, float min, float max);
bool parse_switch(std::string_view text);
std::string parse_choice(std::string_view text, std::initializer_list<std::string_view> choices);
std::optional<WeightType> parse_quantization(std::string_view text);
GpuChoice parse_gpu(std::string_view text, uint64_t memory_limit);
std::string parse_host(std::string_view text);
// With a scheme, http:// unless given, and with no slash at the end. An empty text stays empty.
std::string parse_url(std::string_view text);
// Separated by commas alone, since a path may have spaces.
std::vector<std::string> parse_paths(std::string_view text);
std::vector<net::Address> parse_workers(std::string_view text);
std::vector<double> parse_shares(std::string_view text);
std::chrono::milliseconds parse_seconds(std::string_view text);
// Bytes, from such as "500mb" or "8gb"; 0 for "off".
uint64_t parse_size(std::string_view text);
// Their messages never quote the key. An empty path gives no key.
net::ClusterKey parse_key(std::string_view text);
net::ClusterKey read_key_file(std::string_view path);
// Nor do these quote the path, which may be a key given in the wrong place. An empty key is refused.
std::string parse_api_key(std::string_view text);
std::string read_api_key_file(std::string_view path);
// Whether a user's text names the API key's setting, and so may hold the key as well.
bool mentions_api_key(std::string_view text);

// As browsers send them: in lower case, with no path and no default port. "*" stays.
std::vector<std::string> parse_origins(std::string_view text);
// Names, "*.DOMAIN" or "*", in lower case.
std::vector<std::string> parse_host_patterns(std::string_view text);

// In lower case, split at spaces and commas.
std::vector<std::string> parse_words(std::string_view text);

// Expands a leading "~/", as no shell has done for a config file.
std::filesystem::path parse_path(std::string_view text);

}  // namespace bramble
