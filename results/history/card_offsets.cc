#include "results/history/card_offsets.h"

#include <algorithm>
#include <cmath>
#include <queue>

namespace gridmark {
namespace {

// A pair of values with equal code links two cards by itself. Any other may span a step, so it
// takes three of those for their median to be safe.
constexpr int kLinkWeight = 3;
constexpr size_t kLongestLag = 3;     // Between the values of a pair with equal code.
constexpr size_t kLongestMirror = 8;  // The pairs across a move from one card to another.
constexpr int kEnoughPairs = 96;      // For one card. Its latest are taken.
constexpr int kPolishRounds = 2;

double MedianInPlace(std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  if (values.size() % 2 == 1) return *middle;
  return (*middle + *std::max_element(values.begin(), middle)) / 2;
}

// The cards are its nodes, and pairs of neighbouring values on two cards its edges.
class CardGraph {
 public:
  CardGraph(const Series& series, int setup, int least_count) {
    Collect(series, setup, least_count);
    if (cards_.size() < 2) return;
    AddPairs();
    int groups = 0;
    for (CardOffset& card : cards_) card.group = kNoGroup;
    for (size_t card = 0; card < cards_.size(); ++card) {
      if (cards_[card].group == kNoGroup) GrowGroup(card, groups++);
    }
  }

  std::vector<CardOffset> Take() { return std::move(cards_); }

 private:
  static constexpr int kNoGroup = -1;

  struct Value {
    const Point* point;
    size_t card;  // An index into cards_.
  };

  struct Edge {
    size_t from;
    size_t to;
    double log_ratio;  // Of the value on `from` to that on `to`.
    int weight;
  };

  void Collect(const Series& series, int setup, int least_count) {
    values_.reserve(series.points.size() + series.other_cards.size());
    int last_card = 0;
    const auto add = [&](const Point& point) {
      if (point.value <= 0 || point.setup != setup) return;
      values_.push_back({&point, 0});
      last_card = std::max(last_card, point.card);
    };
    auto other = series.other_cards.begin();
    for (const Point& point : series.points) {
      while (other != series.other_cards.end() && other->commit <= point.commit) add(*other++);
      add(point);
    }
    std::vector<int> counts(last_card + 1);
    for (const Value& value : values_) ++counts[value.point->card];
    std::erase_if(values_, [&](const Value& v) { return counts[v.point->card] < least_count; });
    std::vector<size_t> index_of(counts.size());
    for (int card = 0; card <= last_card; ++card) {
      if (counts[card] < std::max(least_count, 1)) continue;
      index_of[card] = cards_.size();
      cards_.push_back({.card = card, .count = counts[card]});
    }
    for (Value& value : values_) value.card = index_of[value.point->card];
  }

  // Adds the pair if it tells the cards apart and nothing else.
  void AddPair(const Value& a, const Value& b, bool needs_equal_code) {
    if (a.card == b.card || std::min(degrees_[a.card], degrees_[b.card]) >= kEnoughPairs) return;
    const Point& x = *a.point;
    const Point& y = *b.point;
    if (x.driver != y.driver || x.busy != y.busy) return;
    const bool is_equal = x.code == y.code && (x.code != 0 || x.commit == y.commit);
    if (needs_equal_code && !is_equal) return;
    const double log_ratio = std::log(x.value / y.value);
    const int weight = is_equal ? kLinkWeight : 1;
    edges_.push_back({a.card, b.card, log_ratio, weight});
    edges_.push_back({b.card, a.card, -log_ratio, weight});
    ++degrees_[a.card];
    ++degrees_[b.card];
  }

  void AddPairs() {
    const size_t count = values_.size();
    size_t equal = 0;
    for (size_t i = 1; i < count; ++i)
      equal += values_[i].point->code != 0 && values_[i].point->code == values_[i - 1].point->code;
    const bool has_equal_code = 2 * equal >= count;
    degrees_.resize(cards_.size());
    for (size_t i = count - 1; i > 0; --i) {
      for (size_t lag = 1; lag <= std::min(i, kLongestLag); ++lag)
        AddPair(values_[i - lag], values_[i], has_equal_code || lag > 1);
      if (values_[i].card == values_[i - 1].card) continue;
      for (size_t j = 1; j < std::min({kLongestMirror, i, count - i}); ++j) {
        const Value& earlier = values_[i - 1 - j];
        const Value& later = values_[i + j];
        if (earlier.card != values_[i - 1].card || later.card != values_[i].card) break;
        AddPair(earlier, later, /*needs_equal_code=*/true);
      }
    }
    // A counting sort, by `from`.
    starts_.resize(cards_.size() + 1);
    for (size_t card = 0; card < cards_.size(); ++card)
      starts_[card + 1] = starts_[card] + degrees_[card];
    std::vector<Edge> sorted(edges_.size());
    for (const Edge& edge : edges_) sorted[starts_[edge.from] + --degrees_[edge.from]] = edge;
    edges_ = std::move(sorted);
  }

  absl::Span<const Edge> EdgesOf(size_t card) const {
    return absl::MakeConstSpan(edges_).subspan(starts_[card], starts_[card + 1] - starts_[card]);
  }

  // Sets a card's offset from those of the others in its group.
  void Place(size_t card) {
    scratch_.clear();
    for (const Edge& edge : EdgesOf(card)) {
      if (cards_[edge.to].group == cards_[card].group)
        scratch_.push_back(cards_[edge.to].log_ratio + edge.log_ratio);
    }
    if (!scratch_.empty()) cards_[card].log_ratio = MedianInPlace(scratch_);
  }

  // Takes in the best linked card, again and again, and then fits all to each other.
  void GrowGroup(size_t seed, int group) {
    links_.resize(cards_.size());
    std::vector<size_t> members;
    std::priority_queue<std::pair<int, size_t>> queue;
    for (queue.emplace(0, seed); !queue.empty();) {
      const size_t card = queue.top().second;
      queue.pop();
      if (cards_[card].group != kNoGroup) continue;
      cards_[card].group = group;
      members.push_back(card);
      Place(card);
      for (const Edge& edge : EdgesOf(card)) {
        if (cards_[edge.to].group != kNoGroup) continue;
        auto& [linked_to, weight] = links_[edge.to];
        weight = edge.weight + (linked_to == group ? weight : 0);
        linked_to = group;
        if (weight >= kLinkWeight) queue.emplace(weight, edge.to);
      }
    }
    for (int round = 0; round < kPolishRounds; ++round) {
      for (const size_t card : members) Place(card);
    }
    scratch_.clear();
    for (const size_t card : members)
      scratch_.insert(scratch_.end(), std::min(cards_[card].count, kEnoughPairs),
                      cards_[card].log_ratio);
    const double usual = MedianInPlace(scratch_);
    for (const size_t card : members) cards_[card].log_ratio -= usual;
  }

  std::vector<Value> values_;  // In the order of the commits.
  std::vector<CardOffset> cards_;
  std::vector<Edge> edges_;
  std::vector<int> degrees_;
  std::vector<size_t> starts_;  // Of each card's edges.
  std::vector<std::pair<int, int>>
      links_;  // For each card: a group, and its edges' weight to that.
  std::vector<double> scratch_;
};

}  // namespace

const CardOffset* CardOffsets::Find(int card) const {
  const auto found = std::ranges::lower_bound(cards, card, {}, &CardOffset::card);
  return found != cards.end() && found->card == card ? &*found : nullptr;
}

std::optional<double> CardOffsets::Between(int from, int to) const {
  const CardOffset* a = Find(from);
  const CardOffset* b = Find(to);
  if (a == nullptr || b == nullptr || a->group != b->group) return std::nullopt;
  return b->log_ratio - a->log_ratio;
}

CardOffsets FindCardOffsets(const Series& series, int setup, int least_count) {
  return {CardGraph(series, setup, least_count).Take()};
}

}  // namespace gridmark
