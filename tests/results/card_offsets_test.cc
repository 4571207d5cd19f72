#include "results/history/card_offsets.h"

#include "tests/results/results_testing.h"

namespace gridmark {
namespace {

using ::testing::DoubleNear;
using ::testing::Optional;

// The logarithm of each card's time. Card 0 is the unknown one.
constexpr double kCardLogs[] = {0, 0, 0.02, -0.01, 0.17};

Point OnCard(int commit, int card, uint32_t code, double level = 0, int driver = 0) {
  return {.commit = commit,
          .value = 1000 * std::exp(level + kCardLogs[card]),
          .code = code,
          .card = card,
          .driver = driver};
}

TEST(CardOffsets, StepsOutliersAndARolloutDoNotMoveThem) {
  for (const bool knows_code : {true, false}) {
    std::mt19937 random(1);
    Series series;
    for (int i = 0; i < 80; ++i) {
      const int card = 1 + static_cast<int>(random() % 4);
      const bool has_new_driver = i >= 30 + 8 * card;
      const double level = (i >= 25 ? 0.3 : 0) + (i % 13 == 5 ? 0.5 : 0) + 0.1 * has_new_driver +
                           0.001 * (static_cast<int>(random() % 5) - 2);
      series.points.push_back(
          OnCard(i, card, knows_code ? 1 + (i >= 25) : 0, level, 1 + has_new_driver));
    }
    const CardOffsets offsets = FindCardOffsets(series, /*setup=*/0);
    int count = 0;
    for (int card = 1; card <= 4; ++card) {
      EXPECT_THAT(offsets.Between(1, card), Optional(DoubleNear(kCardLogs[card], 0.003)));
      count += offsets.Find(card)->count;
    }
    EXPECT_EQ(count, 80);
    EXPECT_NEAR(offsets.Find(4)->log_ratio, 0.16, 0.015);
  }
}

TEST(CardOffsets, AMoveTellsThemOnlyWithEqualCode) {
  for (const uint32_t later_code : {1, 2}) {
    Series series;
    for (int i = 0; i < 20; ++i)
      series.points.push_back(i < 10 ? OnCard(i, 1, 1) : OnCard(i, 4, later_code));
    const std::optional<double> between = FindCardOffsets(series, 0).Between(1, 4);
    EXPECT_EQ(between.has_value(), later_code == 1);
    EXPECT_NEAR(between.value_or(0.17), 0.17, 1e-9);
  }
}

TEST(CardOffsets, OneCommitOnTwoCardsTellsThem) {
  const Series series = {.points = {OnCard(0, 1, 0)}, .other_cards = {OnCard(0, 2, 0)}};
  EXPECT_THAT(FindCardOffsets(series, 0).Between(1, 2), Optional(DoubleNear(0.02, 1e-9)));
  EXPECT_EQ(FindCardOffsets(series, 0, /*least_count=*/2).Find(1), nullptr);
  EXPECT_EQ(FindCardOffsets(series, /*setup=*/1).Find(1), nullptr);
}

}  // namespace
}  // namespace gridmark
