#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#else
#define CATCH_CONFIG_MAIN
#define SKIP(why)
#include <catch2/catch.hpp>
#endif

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <unistd.h>

static int twice(int number) { return number * 2 + 1; }
static bool asked(const std::string &what) { return getenv("DO") && what == getenv("DO"); }

TEST_CASE("passes") { WARN("only a warning"); }

TEST_CASE("fails, [with] *marks*") {  // declared
    int parcels = 19;
    SECTION("small") {
        INFO("a hint");
        CHECK(twice(2) == 4);  // checked
    }
    SECTION("large") { FAIL("too large"); }
}

TEST_CASE("throws") {
    int missing = 23;
    throw std::runtime_error("no sum");
}

TEST_CASE("skips") { SKIP("no printer"); }

TEST_CASE("should fail", "[!shouldfail]") { CHECK(twice(1) == 2); }

TEST_CASE("may fail", "[!mayfail]") { CHECK(twice(1) == 2); }

TEST_CASE("should fail and passes", "[!shouldfail]") { CHECK(twice(1) == 3); }

TEMPLATE_TEST_CASE("wide", "", char, long) { CHECK(sizeof(TestType) > 1); }

TEST_CASE("ends") {
    int *volatile nowhere = nullptr;
    int amount = 4127;
    if (asked("crash")) *nowhere = amount;  // crashed
    if (asked("exit")) _exit(0);
    if (asked("hang")) pause();
}
