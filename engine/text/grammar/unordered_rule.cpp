// GrammarBuilder's rule for parts that come in any order.
#include <algorithm>

#include "engine/text/grammar/grammar.h"

namespace bramble {

GrammarBuilder::Rule GrammarBuilder::unordered(std::vector<Part> parts, Rule other, Rule separator,
                                               size_t most) {
  const auto is_impossible = [](const Part& part) {
    return part.labels.empty() || part.rest == impossible();
  };
  std::erase_if(parts, [&](const Part& part) { return !part.is_required && is_impossible(part); });
  const size_t required = parts.size() - std::ranges::partition(parts, &Part::is_required).size();
  if (std::ranges::any_of(parts, is_impossible) || most < std::max<size_t>(required, 1)) return impossible();

  std::vector<Rule> rests;
  for (const Part& part : parts) {
    if (part.is_required || required == 0) rests.push_back(part.rest);
  }
  const Rule needed = required > 0 ? sequence(rests) : choice({choice(rests), other});
  if (needed == impossible()) return impossible();
  grammar_.unordered.push_back({needed.node, separator.node, other.node, add_label_tree(parts)});
  return add({.kind = Grammar::Kind::unordered,
              .begin = static_cast<uint32_t>(grammar_.unordered.size() - 1),
              .least = static_cast<uint32_t>(required),
              .most = static_cast<uint32_t>(std::min<size_t>(most, Grammar::no_limit))});
}

// Sorted labels that begin alike are neighbours, so a branch has a run of them. Returns the root.
uint32_t GrammarBuilder::add_label_tree(const std::vector<Part>& parts) {
  std::vector<std::pair<std::span<const Rule>, uint32_t>>
      sorted;  // what no branch has read yet, and the part
  for (uint32_t part = 0; part < parts.size(); ++part) {
    for (const std::vector<Rule>& label : parts[part].labels) sorted.emplace_back(label, part);
  }
  std::ranges::sort(sorted, [](const auto& left, const auto& right) {
    return std::ranges::lexicographical_compare(left.first, right.first);
  });
  const auto offset = static_cast<uint32_t>(grammar_.labels.size());
  for (const auto& [label, part] : sorted) grammar_.labels.push_back({part, parts[part].rest.node});

  std::vector<Grammar::Branch> tree{{.labels_end = static_cast<uint32_t>(sorted.size())}};
  for (size_t parent = 0; parent < tree.size(); ++parent) {
    const uint32_t last = tree[parent].labels_end;
    if (parent > 0 && last - tree[parent].labels_begin == 1) continue;
    tree[parent].children_begin = static_cast<uint32_t>(tree.size());
    for (uint32_t begin = tree[parent].labels_begin, end = begin; begin < last; begin = end) {
      const std::span<const Rule> first = sorted[begin].first;
      ++end;
      while (!first.empty() && end < last && sorted[end].first[0] == first[0]) ++end;
      const std::vector<Rule> common(first.begin(), std::ranges::mismatch(first, sorted[end - 1].first).in1);
      for (uint32_t index = begin; index < end; ++index) {
        sorted[index].first = sorted[index].first.subspan(common.size());
      }
      tree.push_back({.node = sequence(common).node, .labels_begin = begin, .labels_end = end});
    }
    tree[parent].children_end = static_cast<uint32_t>(tree.size());
  }
  const auto root = static_cast<uint32_t>(grammar_.branches.size());
  for (Grammar::Branch branch : tree) {
    branch.labels_begin += offset;
    branch.labels_end += offset;
    grammar_.branches.push_back(branch);
  }
  return root;
}

}  // namespace bramble
