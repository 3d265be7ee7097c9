// Big maps and sets. With MIMIC, their types are those of microsoft_containers.h.
#ifdef MIMIC
#include "microsoft_containers.h"
#else
#include <cstdio>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#endif
#ifndef COUNT
#define COUNT 20000
#endif

struct ByLastDigit {
    bool operator()(int a, int b) const { return a % 10 != b % 10 ? a % 10 < b % 10 : a < b; }
};
struct Scrambled {
    size_t operator()(int key) const { return key * 7 + 3; }
};

struct All {
    std::map<int, int> tree, small_tree;
    std::map<int, int, std::greater<int>> falling;
    std::map<int, int, ByLastDigit> odd_order;
    std::unordered_map<int, int> table, small_table;
    std::unordered_map<int, int, Scrambled> odd_hash;
#ifndef MIMIC
    std::map<std::string, int> words;
    std::multimap<int, int> repeats;
    std::set<unsigned> set;
    std::unordered_map<std::string, int> names;
    std::unordered_map<std::wstring, int> wide_names;
    std::unordered_set<long long> seen;
    std::variant<int, std::string, double> number = 4, word = "tea";
#endif
} *all;

extern "C" void start() {
    all = new All;
    for (int n = 0; n < COUNT; n++) {
        all->tree[2 * n - 10] = all->table[2 * n - 10] = n;
        if (n < 1000) all->small_tree[2 * n - 10] = all->small_table[2 * n - 10] = n;
        if (n < 50) all->odd_order[n] = all->odd_hash[n] = -n;
        if (n >= 20000) continue;
        all->falling[n] = n + 1;
#ifndef MIMIC
        all->words["wörd " + std::to_string(n)] = all->names["a longer name " + std::to_string(n)] = n;
        all->wide_names[L"名" + std::to_wstring(n)] = n;
        all->repeats.emplace(n / 100, n);
        all->set.insert(-n);
        all->seen.insert(n * -10000000000);
#endif
    }
    printf("ready\n");
    fflush(nullptr);
    getchar();
}

#ifndef _MSC_VER
int main() { start(); }
#endif
