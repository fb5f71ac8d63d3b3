// The libraries' headers that most of the program needs, parsed once. A source still includes what it uses.
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

// fmt 9 has this in its library but does not say so, since Clang names it differently. Every unit that logs
// would spend several seconds on a copy of its own.
#if FMT_VERSION / 10000 == 9 && !defined(__clang__)
extern template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
#endif
