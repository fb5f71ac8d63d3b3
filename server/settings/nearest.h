// What the user probably meant to type.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bramble {

// The known name that is fewest typing slips away, unless even that is far.
std::optional<std::string> nearest(std::string_view typed, const std::vector<std::string>& known);

// The same among the names of settings, in any case and with "_" for "-". Knows other programs' names too.
std::optional<std::string> nearest_setting(std::string_view typed, const std::vector<std::string>& known);

}  // namespace bramble
