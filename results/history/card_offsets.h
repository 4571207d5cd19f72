// How much slower than usual each card runs one series. Cards of one model differ by up to a fifth,
// and by another amount for each case, so no common factor corrects them.
#pragma once

#include <optional>
#include <vector>

#include "results/history/history.h"

namespace gridmark {

struct CardOffset {
  int card = 0;  // An index into History::cards. All unknown cards count as one.
  // Subtract it from the logarithm of a time on this card to get that on the usual card, which is
  // the median one of its group.
  double log_ratio = 0;
  int count = 0;  // The card's values. The error is about the series' noise over its square root.
  // Only cards of one group have been compared with each other. A card that has been compared with
  // no other, such as one that came with new code, is alone in its group, with an offset of zero.
  int group = 0;
};

struct CardOffsets {
  std::vector<CardOffset> cards;  // In the order of `card`.

  // Null for a card that has too few values.
  const CardOffset* Find(int card) const;

  // The logarithm of the time on card `to` over that on card `from`, if that can be told.
  std::optional<double> Between(int from, int to) const;
};

// From the timed points of one setup, those in `other_cards` too. Two cards are compared by the
// median of neighbouring values under one driver, so steps, outliers and new drivers do not count.
// One such pair is enough if its code is equal. Where the code is unknown or always changing, it
// takes three. Cards with fewer than `least_count` values are left out.
CardOffsets FindCardOffsets(const Series& series, int setup, int least_count = 1);

}  // namespace gridmark
