// Tests that fail in ways in which their locals could be lost or mixed up.
#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <thread>

static void check_sum(int left, int right) { EXPECT_EQ(left + right, 0); }

TEST(Checks, Meant) {
    int meant = 1;
    EXPECT_NONFATAL_FAILURE(check_sum(meant, 0), "");
    EXPECT_DEATH(abort(), "");
}

TEST(Checks, Loop) {
    for (int round = 0; round < 1000; round++) EXPECT_LT(round, 4);
}

TEST(Checks, Helper) {
    int first = 11;
    check_sum(first, 1);
}

TEST(Checks, SameHelper) {
    int second = 22;
    check_sum(second, 2);
}

TEST(Checks, Thread) {
    std::thread([] {
        int inner = 9;
        EXPECT_EQ(inner, 0);
    }).join();
}

class Fixture : public testing::Test {
    void SetUp() override {
        int port = 80;
        ASSERT_EQ(port, 0);
    }
};
TEST_F(Fixture, Fatal) {}

class Many : public testing::TestWithParam<int> {};
TEST_P(Many, Fail) {
    int own = GetParam();
    EXPECT_LT(own, 0);
}
INSTANTIATE_TEST_SUITE_P(All, Many, testing::Range(0, 70));
