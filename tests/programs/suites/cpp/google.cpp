#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <unistd.h>

static int twice(int number) { return number * 2 + 1; }

TEST(Sums, Pass) { SUCCEED(); }

TEST(Sums, Fail) {  // declared
    int parcels = 19;
    EXPECT_EQ(twice(2), 4);  // checked
    EXPECT_LT(twice(3), 7) << "50% & more";
}

TEST(Sums, Throw) {
    int missing = 23;
    throw std::runtime_error("no sum");
}

TEST(Sums, Skip) { GTEST_SKIP() << "Failed to find a printer"; }

TEST(Sums, DISABLED_Off) { FAIL(); }

class Odd : public testing::TestWithParam<int> {};
TEST_P(Odd, Is) { EXPECT_TRUE(GetParam() % 2); }  // parameterised
INSTANTIATE_TEST_SUITE_P(Small, Odd, testing::Values(1, 2));

template <class T> class Wide : public testing::Test {};
using Integers = testing::Types<char, long>;
TYPED_TEST_SUITE(Wide, Integers);
TYPED_TEST(Wide, Is) { EXPECT_GT(sizeof(TypeParam), 1u); }  // typed

// The tests below do harm only when a variable asks for it.
static bool asked(const std::string &what) { return getenv("DO") && what == getenv("DO"); }

TEST(Harm, Die) {
    int deaths = asked("massacre") ? 9 : asked("die") ? 1 : 0;
    while (deaths--) EXPECT_DEATH(abort(), "");
}

TEST(Harm, Flake) {
    static int runs = 0;
    EXPECT_FALSE(asked("flake") && runs++ == 0);
}

TEST(Harm, End) {
    int *volatile nowhere = nullptr;
    int amount = 4127;
    if (asked("crash") || asked("massacre")) *nowhere = amount;  // crashed
    if (asked("exit")) _exit(0);
    if (asked("hang")) pause();
}

class Shop : public testing::Test {
  public:
    static void SetUpTestSuite() { ASSERT_FALSE(asked("setup")) << "no shop"; }
};
TEST_F(Shop, Opens) {}

class World : public testing::Environment {
    void TearDown() override { ASSERT_FALSE(asked("teardown")) << "no world"; }
};
static auto *world = testing::AddGlobalTestEnvironment(new World);
