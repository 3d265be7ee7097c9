// One of each type of the standard library, for libstdc++ and libc++ alike.
#include <array>
#include <atomic>
#include <cstdio>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stack>
#include <string>
#include <strings.h>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

struct Part {
    int id;
    std::string name;
};
enum class Day : short { Monday = -1, Friday = 4, Sunday };
struct IgnoringCase {
    bool operator()(const std::string &a, const std::string &b) const {
        return strcasecmp(a.c_str(), b.c_str()) < 0;
    }
};
struct ByLastDigit {
    bool operator()(int a, int b) const { return a % 10 != b % 10 ? a % 10 < b % 10 : a < b; }
};
struct Scrambled {
    size_t operator()(int number) const { return number * 2654435761u >> 7; }
};

std::string blank, brief = "tea", full = "exactly twenty-two now", lengthy = "a text that is too long to be inline";
std::string *to_string = &brief;
std::wstring wide = L"世界", long_wide = L"a longer wide text";
std::u16string sixteen = u"zwölf";
std::string_view view = std::string_view(lengthy).substr(2, 4);
std::vector<int> numbers{3, 1, 4}, nothing;
std::vector<std::string> words{"one", "two"};
std::vector<bool> bits(70);
std::array<short, 3> triple{7, 8, 9};
std::span<int> part_of = std::span(numbers).subspan(1);
std::span<short, 3> fixed = triple;
std::deque<long> ends;
std::list<Part> parts{{1, "bolt"}, {2, "nut"}};
std::forward_list<char16_t> forward{u'a'};
std::stack<int> pile;
std::map<std::string, int> ages{{"ann", 31}, {"bob", 27}};
std::map<char, double> weights{{'a', 0.5}};
std::multimap<int, int> repeated{{1, 10}, {1, 11}, {0, 5}};
std::set<int> seen{4, 2};
std::multiset<short> twice{6, 6};
std::unordered_map<int, std::string> codes{{404, "missing"}};
std::unordered_set<std::string> tags{"new"};
std::unordered_multimap<int, long double> sums{{1, 2}};
std::optional<Part> maybe{{3, "cog"}}, absent;
std::variant<int, std::string, double> either{"second"};
std::tuple<int, std::string, bool> several{1, "two", true};
std::pair<int, std::string> couple{1, "one"};
std::unique_ptr<Part> owned{new Part{4, "axle"}}, vacant;
std::shared_ptr<Part> shared = std::make_shared<Part>(Part{5, "belt"});
std::weak_ptr<Part> watching = shared, expired = std::make_shared<Part>();
std::atomic<int> counter{13};
std::vector<int>::iterator second = numbers.begin() + 1;

// A walk through these would not end in time, so only a lookup can answer.
const int MANY = 60000;
int cells[MANY + 1];
std::map<long, int> ordered;
std::map<std::string, int, std::greater<>> descending;
std::set<int *> ordered_pointers;
std::unordered_map<int, int> hashed;
std::unordered_map<std::string, int> hashed_names;
std::unordered_map<int *, int> hashed_pointers;

std::map<std::wstring, int> wide_keys{{L"世", 1}, {L"z", 2}};
const char *first_name = "ann";
std::map<const char *, int> by_address{{first_name, 1}, {"bob", 2}};
std::map<Day, int> hours{{Day::Monday, 8}, {Day::Friday, 6}};
std::unordered_map<Day, int> hashed_hours(hours.begin(), hours.end());
std::map<std::string, int, IgnoringCase> any_case{{"ann", 1}, {"Bob", 2}, {"cy", 3}};
std::map<int, int, ByLastDigit> by_digit;
std::unordered_map<int, int, Scrambled> scrambled;

void serve(const std::string &greeting, std::vector<int> &given) {
    puts("ready"), fflush(stdout);
    getchar(); // SERVE
}

int main() {
    bits[1] = bits[69] = true;
    for (int n = 0; n < 1500; n++) ends.push_back(n), ends.push_front(-n);
    pile.push(1);
    for (int n = 0; n < 200; n++) by_digit[n] = scrambled[n] = n + 1;
    for (int n = 0; n < MANY; n++) {
        ordered[2 * n - 50] = hashed[2 * n - 50] = hashed_pointers[&cells[n]] = n;
        descending["key" + std::to_string(n)] = hashed_names["key" + std::to_string(n)] = n;
        ordered_pointers.insert(&cells[n]);
    }
    for (int n = 0; n < 140; n++) hashed_names[std::string(n, 'x')] = n;
    serve(brief, numbers);
}
